"""Exact shortcuts for common cases. Each takes the steps of the plain loop in `boosting`."""
