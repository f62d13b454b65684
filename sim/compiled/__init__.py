"""The fast simulator: a circuit as machine code, made by the LLVM that comes with Numba."""
