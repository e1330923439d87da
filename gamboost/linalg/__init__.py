"""Design storage and its kernels, splines, penalties, df to lambda, constrained solvers."""
