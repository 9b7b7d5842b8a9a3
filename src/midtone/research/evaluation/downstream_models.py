"""The user's detector or segmenter: a Hugging Face model, a YuNet ONNX file, or a Python function."""

import os
import pkgutil
import runpy
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from midtone import extras
from midtone.errors import ModelError
from midtone.research.datasets.regions import CLASSES
from midtone.research.metrics.downloads import Announce

Detector = Callable[[np.ndarray], Iterable[Sequence[Any]]]
"""From uint8 RGB to each detection's left, top, right, bottom and score, and its class's name or id among several."""
Segmenter = Callable[[np.ndarray], np.ndarray]
"""From uint8 RGB to Cityscapes's train ids, at any size."""
Choice = str | os.PathLike[str] | Callable[[np.ndarray], Any]

_SCORE_THRESHOLD = 0.02  # low, because average precision gains from every detection


def _function(name: str) -> Any:
    """`module:function` or `file.py:function`; else None."""
    source, colon, function = name.rpartition(":")
    if not (colon and function.isidentifier()):
        return None
    try:
        return runpy.run_path(source)[function] if source.endswith(".py") else pkgutil.resolve_name(name)
    except (OSError, ImportError, KeyError, AttributeError, ValueError) as error:
        raise ModelError(f"cannot load {name}: {type(error).__name__}: {error}") from error


def _pipeline(task: str, name: str, announce: Announce) -> Any:
    extras.require("hub", f"the model {name}")
    import transformers

    if not os.path.isdir(name):
        announce(f"Loading {name} from huggingface.co, or from its cache")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.pipeline(task, name, trust_remote_code=False)  # type: ignore[call-overload]
    except (OSError, ImportError, ValueError, KeyError) as error:
        raise ModelError(f"cannot load {name}: {' '.join(str(error).split())[:200]}") from error


def _yunet(path: str) -> Detector:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    try:
        network = cv2.FaceDetectorYN.create(
            "onnx", np.fromfile(path, np.uint8), np.empty(0, np.uint8), (320, 320), _SCORE_THRESHOLD, 0.3
        )
        network.detect(np.zeros((320, 320, 3), np.uint8))
    except (OSError, cv2.error) as error:
        raise ModelError(f"cannot load {path}: an ONNX detector must be YuNet; wrap any other in a function") from error

    def detect(pixels: np.ndarray) -> Iterable[Sequence[Any]]:
        padded = np.pad(pixels[..., ::-1], [*((0, -side % 32) for side in pixels.shape[:2]), (0, 0)])
        network.setInputSize(padded.shape[1::-1])
        faces = network.detect(padded)[1]
        return (
            []
            if faces is None
            else [(x, y, x + wide, y + tall, score) for x, y, wide, tall, *_, score in faces.tolist()]
        )

    return detect


def load_detector(choice: Choice, announce: Announce) -> Detector:
    """A function as it is, or the detector that `file.py:function`, a YuNet file or a Hugging Face name means."""
    if found := choice if callable(choice) else _function(choice := os.fspath(choice)):
        return found
    if Path(name := str(choice)).suffix.lower() == ".onnx":
        return _yunet(name)
    run = _pipeline("object-detection", name, announce)
    return lambda pixels: [
        (*(each["box"][edge] for edge in ("xmin", "ymin", "xmax", "ymax")), each["score"], each["label"])
        for each in run(Image.fromarray(pixels), threshold=_SCORE_THRESHOLD)
    ]


def load_segmenter(choice: Choice, announce: Announce) -> Segmenter:
    """A function as it is, or the segmenter that `file.py:function` or a Hugging Face name means."""
    if found := choice if callable(choice) else _function(choice := os.fspath(choice)):
        return found
    run = _pipeline("image-segmentation", str(choice), announce)
    ids = {name: k for k, name in enumerate(CLASSES.values())}

    def segment(pixels: np.ndarray) -> np.ndarray:
        """Its classes are matched by name."""
        result = np.full(pixels.shape[:2], -1)
        for part in run(Image.fromarray(pixels)):
            result[np.asarray(part["mask"]) > 0] = ids.get(part["label"].strip().lower(), -1)
        return result

    return segment
