"""Stepping through a run, and where it stops."""
