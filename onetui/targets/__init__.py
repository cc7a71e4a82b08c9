"""Where each op of a model runs on a target, and in how much memory."""
