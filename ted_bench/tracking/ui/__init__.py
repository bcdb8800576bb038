"""Customizations of MLflow's UI."""
