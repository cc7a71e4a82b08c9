"""Binds each family of ops to its kernels. Every file here is imported automatically."""
