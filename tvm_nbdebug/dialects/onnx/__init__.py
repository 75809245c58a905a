"""ONNX models: read, run, cut, repair and write them."""
