"""Results as tables, Markdown, CSV, JSON, DOT and HTML. Users' text stays text in each."""
