"""Searching among subsets of terms, from the sums alone."""
