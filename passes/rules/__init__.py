"""The rules, one file per family. Every file here is imported."""
