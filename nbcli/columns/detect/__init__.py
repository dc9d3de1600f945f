"""A column's type and role."""
