"""Visualizations of results."""
