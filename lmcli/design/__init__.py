"""Typed blocks to design columns and their mergeable sums."""
