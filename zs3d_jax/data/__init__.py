"""Point files, datasets and their geometry, in numpy alone."""
