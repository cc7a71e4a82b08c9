"""The full-screen view of one tensor."""
