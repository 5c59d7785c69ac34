"""Numba kernels of `Auto`. Each is tested against a plain NumPy or SciPy version.

To keep compilation short, they use loops instead of array expressions, and few levels of calls:
numba optimises a function again inside each of its callers.
"""
