"""One module for each image or cube format."""
