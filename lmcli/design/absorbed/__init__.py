"""Absorbed fixed effects: the cross-products of what the levels of some groupings leave of each column."""
