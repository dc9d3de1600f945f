"""Drift: whether new rows look like the training rows, by the population stability index (PSI)."""
