"""The audit, fit and predict workflows, shared by the command line and the Python API."""
