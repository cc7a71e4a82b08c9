"""A model with its settings, inputs and passes: what the commands and the TUI work on."""
