"""Core op declarations, one file per family. Every file here is imported."""
