"""What is scored, and how: the same for every method."""
