"""Lessons in the TUI."""
