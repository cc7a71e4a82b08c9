"""Quantizing in the TUI."""
