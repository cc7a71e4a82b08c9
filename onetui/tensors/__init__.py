"""Statistics and regions of a tensor, and how an op computes it."""
