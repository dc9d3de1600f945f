"""The mathematics: statistics, smoothing, factors, scores and decisions. No input or output."""
