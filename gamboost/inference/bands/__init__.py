"""Bands from one penalised refit of a boosted model, and its Bayesian covariance."""
