"""Gradient boosting (Friedman, 2001), from the axes that trees split on to their terms."""
