"""What the model found, listed and drawn over its input."""
