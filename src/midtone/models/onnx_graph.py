"""Runs one ONNX file in ONNX Runtime, on the calling thread."""

import os
import threading
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from midtone.errors import ModelError
from midtone.image.threads import once

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads

import onnxruntime

_turns, _thread = count(), threading.local()


class Graph:
    def __init__(self, path: Path, optimise: bool = True, lazy: bool = False, copies: int = 1) -> None:
        """Optimising pays for a graph that sees every pixel; for one that runs once it costs more than it saves.

        Threads that share a session also swap its buffers, and so lose their caches: `copies` gives them their own.
        """
        if not path.is_file():
            raise ModelError(f"cannot load {path}: there is no such file")
        self._sessions = [once(partial(_open, path, optimise)) for _ in range(copies)]
        if not lazy:
            self._sessions[0]()

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Inputs and outputs have no batch axis."""
        if not hasattr(_thread, "turn"):
            _thread.turn = next(_turns)
        session, names = self._sessions[_thread.turn % len(self._sessions)]()
        feed = {name: values[None] for name, values in zip(names, inputs, strict=True)}
        return [output[0] for output in session.run(None, feed)]


def _open(path: Path, optimise: bool) -> tuple[onnxruntime.InferenceSession, list[str]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # tiles already keep every core busy
    options.enable_mem_pattern = False  # a pattern is a further block of memory for each shape of tile
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise ModelError(f"cannot load {path}: {error}") from error
    return session, [each.name for each in session.get_inputs()]
