"""Describes the regions of a room with no training: by their geometry, and by pictures of them."""
