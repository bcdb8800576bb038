"""Run one trial and compute its metrics."""
