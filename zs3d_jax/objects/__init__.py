"""Zero-shot classification of shapes (Cheraghian et al., 2019, and our calibrated method)."""
