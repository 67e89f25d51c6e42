"""Saved models: what prediction needs of a fit, and the file that holds it."""
