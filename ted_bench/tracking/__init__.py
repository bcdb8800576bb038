"""Write runs to MLflow stores and read them back. The only package that imports MLflow."""
