"""A run: a method trained in a folder, so that it can resume, move and lend its backbone."""
