"""Self-contained HTML reports: of a calibration, and of the two papers."""
