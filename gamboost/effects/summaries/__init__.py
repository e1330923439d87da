"""Coefficients, importance, and tables of the terms."""
