"""Families for right-censored times."""
