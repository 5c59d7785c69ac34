"""Reconstruction methods, one to a file. `registry` lists them."""
