"""Readers, writers, and the built-in and downloaded data."""
