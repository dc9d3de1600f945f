"""`auto`: several Bayesian classifiers joined into one weighted sum over the features."""
