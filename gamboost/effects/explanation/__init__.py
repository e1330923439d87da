"""The link of many rows, split among the variables or the terms."""
