"""The Python API. Each function imports what it needs, so that the others stay fast."""
