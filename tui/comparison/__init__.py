"""The comparison view: error against depth, and lists of pairs, unpaired tensors and changes."""
