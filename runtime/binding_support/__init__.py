"""Helpers that several families of bindings share."""
