"""Rows in order of unit and time, for lags and for errors that are correlated. Start with clock.py."""
