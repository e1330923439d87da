"""Tweedie's compound Poisson distribution: a Poisson number of gamma amounts."""
