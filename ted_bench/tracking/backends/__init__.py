"""The two ways to reach a store: SQL on its tables, and the MLflow client in a subprocess."""
