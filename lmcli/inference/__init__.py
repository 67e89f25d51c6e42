"""Estimates, tests, means and predictions, written once for any fitted model. Each only builds its contrasts."""
