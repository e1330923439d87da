"""Signs that the data was not as meant, or that a fit went wrong."""
