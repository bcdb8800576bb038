"""The types and utilities that all other packages share."""
