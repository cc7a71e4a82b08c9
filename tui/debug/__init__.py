"""Stepping through ops."""
