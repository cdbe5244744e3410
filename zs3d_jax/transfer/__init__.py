"""From seen classes to new names: what our calibrated method does for shapes and rooms alike."""
