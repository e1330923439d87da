"""Predictions for rows, as tables and as rasters."""
