"""Model files: encoding, reading, writing, and migration of older formats."""
