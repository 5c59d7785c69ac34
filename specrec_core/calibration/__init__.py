"""Calibration on a colour chart, and reconstruction of spectral cubes from photographs."""
