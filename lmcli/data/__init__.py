"""Bytes to typed blocks of rows, and passes over those blocks."""
