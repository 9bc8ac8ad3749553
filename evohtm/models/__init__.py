"""Poolers, networks, classifiers and encoders, with their Numba kernels."""
