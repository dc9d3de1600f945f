"""Measuring models: metrics, folds, comparison and gates."""
