"""What PFNet and 3DGenZ share: a generator makes features for a name, and a classifier learns from them."""
