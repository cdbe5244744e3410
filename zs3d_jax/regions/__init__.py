"""The parts of a cloud that take one label: regions of several sizes, and objects."""
