"""Numba kernels and their tiling. Import them lazily: Numba is slow to load."""
