"""A visitor's settings, and the links and lessons that hold them."""
