"""The reader of delimited text. Start with delimited.py."""
