"""Partial effects: where they are evaluated, their bands, and their figures."""
