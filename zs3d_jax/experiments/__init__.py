"""Sweeps, the demo, the benchmark, and the makers of what ships."""
