"""From bytes to cells: sources, layout, blocks and parsing."""
