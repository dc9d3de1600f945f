"""The few operations that every model compiles to, as plain data."""
