"""`python -m launch.VERB` in a checkout is `zs3d VERB` when installed."""
