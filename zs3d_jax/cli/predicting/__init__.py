"""The parts of `predict`: its flags, its files, and what it does for each task."""
