"""The axes that the trees split on: the columns, and what is derived from them."""
