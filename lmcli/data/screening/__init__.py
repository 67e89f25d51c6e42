"""Finding what reads well and would still mislead, such as totals and codes like -999. Start with evidence.py."""
