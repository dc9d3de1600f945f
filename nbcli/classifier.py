"""The public estimator."""
