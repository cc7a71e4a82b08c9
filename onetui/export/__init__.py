"""Writes a model, or a piece of it, to a file."""
