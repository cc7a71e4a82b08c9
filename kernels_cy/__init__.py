"""Cython kernels over C micro-kernels. They know arrays, not the IR."""
