"""Expressions evaluated on a table: types, levels, missing rows and weights."""
