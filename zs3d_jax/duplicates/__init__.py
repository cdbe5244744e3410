"""Copies of one shape, from geometry alone: invariants give a shortlist, and aligning the surfaces confirms it."""
