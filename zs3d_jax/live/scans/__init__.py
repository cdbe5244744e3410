"""Editing one scan."""
