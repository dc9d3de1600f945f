"""What a model has learned, and why a row got its posterior."""
