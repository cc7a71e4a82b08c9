"""The time, MACs and memory of each op."""
