"""The file format, and its upgrades."""
