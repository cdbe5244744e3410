"""Zero-shot recognition of 3D point clouds."""
