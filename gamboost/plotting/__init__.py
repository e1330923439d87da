"""Draws the tables that it is handed. matplotlib is imported when the first plot is made."""
