"""Runs models over a data set, and measures their accuracy and their agreement."""
