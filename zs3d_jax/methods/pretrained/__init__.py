"""The model that needs no training."""
