"""Any distribution of SciPy's as a family."""
