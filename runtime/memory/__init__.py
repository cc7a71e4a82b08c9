"""Where a plan puts tensors, and which copies it spares."""
