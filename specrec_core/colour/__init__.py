"""Colorimetry, colour differences, illuminants, sRGB rendering and 3D look-up tables."""
