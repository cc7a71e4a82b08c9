"""Patterns, guards and analyses that several families of rules share."""
