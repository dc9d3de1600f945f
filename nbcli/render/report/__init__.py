"""HTML pages of charts and tables. Each is one file, with no script and no need of a network."""
