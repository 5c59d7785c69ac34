"""HSCNN-R, and inference with any other network in an ONNX file."""
