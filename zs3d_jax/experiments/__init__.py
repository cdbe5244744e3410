"""Sweeps, the benchmark and the demo."""
