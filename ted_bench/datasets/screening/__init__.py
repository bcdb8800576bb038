"""Detect ids, target leakage, duplicate rows, groups and row order in a table."""
