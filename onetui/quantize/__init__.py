"""Quantizing a model from start to end: the user's options, the search, and saved plans."""
