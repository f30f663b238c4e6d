"""Takes a scoring model out of Python: to C source, the runtime's file, ONNX and SQL."""
