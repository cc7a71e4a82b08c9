"""Saving the state of the screen, and opening a model into it again."""
