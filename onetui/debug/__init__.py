"""Breakpoints, and stepping through a run."""
