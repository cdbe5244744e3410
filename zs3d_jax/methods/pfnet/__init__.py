"""PFNet (Liu et al., 2021): a GAN makes point features for every name, and a classifier learns from them."""
