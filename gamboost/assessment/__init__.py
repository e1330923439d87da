"""How well a model fits: scores out of sample, residuals and diagnostics."""
