"""Reading and writing of images, spectral cubes and array files."""
