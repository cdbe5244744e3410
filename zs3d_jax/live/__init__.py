"""`zs3d label`: a page, served on this machine, in which a user corrects what `predict` gives."""
