"""Choosing a target, and showing where each op runs on it."""
