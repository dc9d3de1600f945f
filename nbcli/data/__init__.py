"""Reading: from files and frames to typed columns, and from those to integer codes."""
