"""ONNX models as suites. The `onnx` package is optional and slow to load, so this module imports nothing."""
