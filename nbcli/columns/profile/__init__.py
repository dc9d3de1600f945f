"""What a column's cells look like."""
