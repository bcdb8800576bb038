"""The `Dataset` type, and the loaders that return one."""
