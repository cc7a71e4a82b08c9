"""A graph as boxes and edges, and the layered layout that the TUI and the report both draw."""
