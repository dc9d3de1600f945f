"""How people write numbers, dates and names. These are pure functions of text."""
