"""Metrics, plots and the summary."""
