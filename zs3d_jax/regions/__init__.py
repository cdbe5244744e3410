"""The parts of a cloud that take one label: patches, surfaces and objects."""
