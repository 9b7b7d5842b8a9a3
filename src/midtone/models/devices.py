"""Chooses where a model runs."""

import re

from midtone import extras
from midtone.errors import UsageError


def _gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(asked: str) -> str:
    """`cpu` or `cuda:N`. `auto` means the CPU, because no GPU has run the other path yet."""
    if asked in ("auto", "cpu"):
        return "cpu"
    if not (found := re.fullmatch(r"cuda(?::([0-9]+))?", str(asked))):
        raise UsageError(f"the device is auto, cpu, cuda or cuda:N, not {asked}")
    extras.require("torch", "a GPU")
    if (number := int(found[1] or 0)) >= _gpus():
        raise UsageError(f"there is no device {asked}: PyTorch finds {_gpus() or 'no'} CUDA GPU{'s' * (_gpus() > 1)}")
    return f"cuda:{number}"
