"""Binds ops to kernels and runs graphs."""
