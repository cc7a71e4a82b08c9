"""Runs a streaming model over many frames, with its state carried from each to the next."""
