"""Runs op by op, and keeps the results for every step of a history."""
