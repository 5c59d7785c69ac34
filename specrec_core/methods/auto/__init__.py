"""`Auto`, the recommended method, and its components."""
