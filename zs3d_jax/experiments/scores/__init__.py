"""Computes the figures of docs/scores.md."""
