"""A network that finds a room's objects and says what they may be. It has learnt from generated rooms alone."""
