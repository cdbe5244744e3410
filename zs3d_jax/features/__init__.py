"""What networks and the image model make of shapes and rooms."""
