"""What is read from a fit without refitting: predictions, effects, coefficients, importance."""
