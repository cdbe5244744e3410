"""The Python interface. The commands are a thin layer over it."""
