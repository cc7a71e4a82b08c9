"""Folding the IR by scope."""
