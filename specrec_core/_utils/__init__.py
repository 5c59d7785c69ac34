"""Validation, blockwise application, progress reporting and error types."""
