"""The one checker: how far apart two tensors are, and whether that is acceptable."""
