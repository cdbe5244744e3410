"""What speaks for each name, whether an item is new, and how the two are weighed."""
