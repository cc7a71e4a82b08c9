"""The tensor viewer's state, and the numbers behind its pictures."""
