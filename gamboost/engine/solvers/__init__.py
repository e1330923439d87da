"""Penalised least squares for terms whose system has a special form."""
