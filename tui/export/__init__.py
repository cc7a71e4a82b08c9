"""Saving the model, or a piece of it."""
