"""The modules that a model was written as, recovered from its ops' scopes."""
