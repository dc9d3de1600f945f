"""From files, frames and record batches to cells. What the cells mean is decided in `columns`."""
