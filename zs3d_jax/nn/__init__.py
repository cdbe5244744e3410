"""Layers: arrays in, arrays out. B clouds, N points, K neighbours, C channels."""
