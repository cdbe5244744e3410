"""Editing a folder of shapes."""
