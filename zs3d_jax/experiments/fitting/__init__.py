"""Fits the numbers of `weights.json` on development data."""
