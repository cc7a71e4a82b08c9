"""Sample models."""
