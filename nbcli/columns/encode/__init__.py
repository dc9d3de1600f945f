"""From cells to a model's codes."""
