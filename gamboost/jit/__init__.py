"""Compiling and caching kernels. No other subpackage touches numba's internals or llvmlite."""
