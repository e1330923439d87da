"""The plain loop, and `boost`, which every fit and refit calls."""
