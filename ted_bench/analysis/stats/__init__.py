"""Paired tests, variance estimates and threshold matching."""
