"""Holds a model against another model, a run time or dumped tensors."""
