"""The lessons, packaged so that `specrec notebooks` can copy them."""
