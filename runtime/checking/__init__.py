"""Measures how far apart two tensors are, and decides whether that is acceptable."""
