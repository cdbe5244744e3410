"""Zero-shot segmentation of rooms (Liu et al., 2021, and our calibrated method)."""
