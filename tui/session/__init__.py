"""Editing, reloading and saving a session."""
