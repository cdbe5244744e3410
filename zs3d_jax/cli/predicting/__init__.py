"""The parts of `predict`: its files, and what it does for each task."""
