"""Looks into tensors: parts, summaries, differences, and how one element came about."""
