"""Turns a missing optional package into one line with the command that installs it."""

from importlib.util import find_spec

from midtone.errors import MissingExtraError

_PACKAGES = {
    "torch": ("torch", "safetensors", "onnxscript", "accelerate"),
    "plots": ("matplotlib",),
    "jxl": ("pillow_jxl",),
    "downstream": ("pycocotools", "torchmetrics"),
    "hub": ("transformers",),
    "ray": ("ray",),
    "remote": ("fsspec",),
}


def require(extra: str, purpose: str) -> None:
    """Raise unless the packages of `extra` are installed."""
    if not all(find_spec(package) for package in _PACKAGES[extra]):
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" in the midtone folder'
        )
