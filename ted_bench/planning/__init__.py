"""Convert Hydra overrides to validated, immutable trials."""
