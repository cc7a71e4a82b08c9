"""The graph as boxes and edges."""
