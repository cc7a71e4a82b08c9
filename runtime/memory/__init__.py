"""Memory planning: where tensors are placed, and which copies are avoided."""
