"""What is known about a class without an example: its name and its hints."""
