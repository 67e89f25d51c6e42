"""Files, pipes and archives as streams of bytes that can be read again. Start with input.py."""
