"""Recover reflectance spectra from camera responses: xarray in, xarray out."""

import os

import lazy_loader

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it when first imported

# The stub __init__.pyi lists the names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
