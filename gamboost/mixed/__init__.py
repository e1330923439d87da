"""Random effects, which are integrated out by Laplace's approximation and do not compete."""
