"""`dlrm-onnx`, which needs the package onnx and not libdlrm."""
