"""Our method: evidence for new names and a novelty gate, weighted on held-out seen classes."""
