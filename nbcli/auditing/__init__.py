"""Judging tables: whether new rows have drifted, and whether rows are fit to train on."""
