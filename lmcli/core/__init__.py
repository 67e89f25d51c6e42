"""Arithmetic that knows nothing of files or formulas."""
