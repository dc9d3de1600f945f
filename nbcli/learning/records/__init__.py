"""What is measured at training and saved with a model."""
