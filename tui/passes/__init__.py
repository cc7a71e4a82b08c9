"""Stepping through passes, and choosing them."""
