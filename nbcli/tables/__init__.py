"""From files and frames to cells: sources, layout, blocks and parsing."""
