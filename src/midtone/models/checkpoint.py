"""Reads the `.pth` checkpoints that FourLLIE's authors released, without running anything that is in them."""

import re
import warnings
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from midtone.errors import ModelError

_MAX_BYTES = 32 << 20  # the released files have 0.6 MB

_RENAMINGS = {
    r"AmpNet\.0\.conv0\.0": "frequency.enter",
    r"AmpNet\.0\.conv0\.1": "frequency.encode.0",
    r"AmpNet\.0\.conv([123])": r"frequency.encode.\1",
    r"AmpNet\.0\.conv4": "frequency.decode.0",
    r"AmpNet\.0\.conv5": "frequency.decode.1",
    r"AmpNet\.0\.convout": "frequency.decode.2",
    **{f"conv_first_{n + 1}": f"spatial.encode.{n}" for n in range(3)},
    r"feature_extraction\.0": "spatial.before",
    "recon_trunk_light": "spatial.spatial",
    **{rf"transformer\.conv{n + 1}": f"spatial.fourier.{n}" for n in range(5)},
    r"recon_trunk\.0": "spatial.after",
    "upconv1": "spatial.decode.0",
    "upconv2": "spatial.decode.1",
    "HRconv": "spatial.decode.2",
    "conv_last": "spatial.leave",
    r"spatial_process\.block": "spatial",
    "frequency_process": "fourier",
    "fpre": "enter",
    "process1": "amplitude",
    "process2": "phase",
    "cat": "merge",
    "conv1": "a",
    "conv2": "b",
}
"""From the release's names to ours, in order."""


def _renamed(name: str) -> str:
    name = name.removeprefix("module.")  # saved from several GPUs
    for theirs, ours in _RENAMINGS.items():
        name = re.sub(rf"\b{theirs}\b", ours, name)
    return name


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The weights, under the names of `networks.fourllie`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, "cpu", weights_only=True) if _unpacked_bytes(path) <= _MAX_BYTES else None
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # unpickling fails in many ways, and PyTorch's message advises running the code
        raise ModelError(f"{path} is damaged, or holds more than plain weights and so could run code") from error
    plain = isinstance(saved, dict) and all(isinstance(k, str) and isinstance(v, Tensor) for k, v in saved.items())
    if not plain or saved is None or "frequency.enter.weight" not in map(_renamed, saved):
        raise ModelError(f"{path} is not a checkpoint of FourLLIE as its authors released it")
    return {_renamed(name): values for name, values in saved.items()}
