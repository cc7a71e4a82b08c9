"""Finds where two models, or a model and a runtime, diverge."""
