"""Trains the shipped networks on generated scans, and fits `weights.json` on development data."""
