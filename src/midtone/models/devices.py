"""Chooses where a model runs, without the seconds that importing PyTorch takes where it has no GPU to offer."""

import ctypes
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from midtone import extras
from midtone.errors import UsageError


@cache
def _gpus() -> int:
    with suppress(OSError):
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        if find_spec("torch") and find_spec("safetensors"):
            import torch

            return torch.cuda.device_count() if torch.cuda.is_available() else 0
    return 0


def choose_device(asked: str, worth_starting: bool = True) -> str:
    """`cpu` or `cuda:N`."""
    if asked == "cpu" or (asked == "auto" and not (worth_starting and _gpus())):
        return "cpu"
    if not (found := re.fullmatch(r"auto|cuda(?::([0-9]+))?", str(asked))):
        raise UsageError(f"the device is auto, cpu, cuda or cuda:N, not {asked}")
    extras.require("torch", "a GPU")
    if (number := int(found[1] or 0)) >= _gpus():
        raise UsageError(f"there is no device {asked}: PyTorch finds {_gpus() or 'no'} CUDA GPU{'s' * (_gpus() > 1)}")
    return f"cuda:{number}"
