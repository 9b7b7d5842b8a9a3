"""Runs one ONNX file in ONNX Runtime, on the calling thread."""

import os
from pathlib import Path

import numpy as np

from midtone.errors import ModelError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads

import onnxruntime


class Graph:
    def __init__(self, path: Path, optimise: bool = True) -> None:
        """Optimising pays for a graph that sees every pixel; for one that runs once it costs more than it saves."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # tiles already keep every core busy
        options.enable_mem_pattern = False  # a pattern is a further block of memory for each shape of tile
        options.log_severity_level = 4
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"cannot load {path}: {error}") from error
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Inputs and outputs have no batch axis."""
        feed = {name: values[None] for name, values in zip(self._inputs, inputs, strict=True)}
        return [output[0] for output in self._session.run(None, feed)]
