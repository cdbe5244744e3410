"""Devices, the training loop, checkpoints and run folders. Knows no method."""
