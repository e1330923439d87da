"""Folds, refits in parallel, and the choice of the stopping iteration."""
