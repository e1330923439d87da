"""What needs the training rows or refits: AIC, stability selection, bands, survival curves."""
