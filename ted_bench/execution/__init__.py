"""Run trials on workers and write their outcomes to the store."""
