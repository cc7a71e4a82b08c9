"""The tensor viewer, and the page that explains an op."""
