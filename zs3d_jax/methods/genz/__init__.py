"""3DGenZ (Michele et al., 2021): a linear classifier on real seen features and generated unseen ones."""
