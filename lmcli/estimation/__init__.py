"""Sums to fits, standard errors and tests."""
