"""Numba kernels. Each is tested against a plain NumPy version."""
