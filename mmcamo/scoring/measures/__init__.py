"""The measures, from arrays to numbers."""
