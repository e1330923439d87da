"""Families with a predictor for each parameter: location, scale and shape."""
