"""Plots, overlays and HTML pages, drawn from result objects."""
