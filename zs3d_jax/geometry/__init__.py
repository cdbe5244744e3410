"""Voxels, groups, neighbours, graphs and boxes, on plain arrays. It knows nothing of files, rooms or labels."""
