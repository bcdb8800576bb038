"""Convert the columns of a typed table into the arrays of a `Dataset`."""
