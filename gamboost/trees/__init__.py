"""Conditional inference trees on plain arrays: their settings, their growth, and their sums."""
