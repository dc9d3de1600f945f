"""What every layer shares: errors, messages, limits, safe writing, threads and clusters."""
