"""Finds where two computations of one network part.

side: a graph with its tensors.   pairing, structure: which tensors are meant to be equal.
measuring: how far apart they are, and which op's doing that is.   judging: whether it is a fault.
changes: how the graphs differ.   result: all of that, and the sentence that sums it up.
"""
