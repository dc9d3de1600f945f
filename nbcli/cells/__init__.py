"""How people write numbers, dates and names, and how runs of cells are held in memory."""
