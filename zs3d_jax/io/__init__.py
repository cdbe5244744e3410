"""Errors, names, progress, and small files: what every other layer uses."""
