"""Split, encode and perturb the training data."""
