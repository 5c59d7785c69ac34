"""A lesson as one HTML file, which needs no server: every view is computed in advance."""
