"""Parse files into typed tables."""
