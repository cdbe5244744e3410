"""Devices, the training loop, checkpoints and run folders. Knows neither paper."""
