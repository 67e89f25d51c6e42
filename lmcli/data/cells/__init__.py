"""What the text of a cell means: a number, a level, a date or a fault. Start with looks.py and kinds.py."""
