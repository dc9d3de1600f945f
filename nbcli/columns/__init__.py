"""From a table's cells to integer codes: inference at training, and the readers that it gives."""
