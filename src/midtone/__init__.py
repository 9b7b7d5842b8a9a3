"""Fix exposure and fuse brackets. The public names load on first use, so that importing midtone costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from midtone.errors import MidtoneError

if TYPE_CHECKING:
    from midtone.batch.fix_file import fix_file
    from midtone.fusion.arrays import fuse
    from midtone.fusion.files import fuse_files
    from midtone.models.catalogue import list_models, load_model, load_module
    from midtone.photo.arrays import fix, measure
    from midtone.photo.transform import Transform
    from midtone.research.evaluation import evaluate
    from midtone.swift.controls import Controls
    from midtone.video.frames import fix_frames

__all__ = [
    "Controls",
    "MidtoneError",
    "Transform",
    "evaluate",
    "fix",
    "fix_file",
    "fix_frames",
    "fuse",
    "fuse_files",
    "list_models",
    "load_model",
    "load_module",
    "measure",
]

_HOMES = {
    "Controls": "swift.controls",
    "Transform": "photo.transform",
    "evaluate": "research.evaluation",
    "fix": "photo.arrays",
    "fix_file": "batch.fix_file",
    "fix_frames": "video.frames",
    "fuse": "fusion.arrays",
    "fuse_files": "fusion.files",
    "list_models": "models.catalogue",
    "load_model": "models.catalogue",
    "load_module": "models.catalogue",
    "measure": "photo.arrays",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'midtone' has no attribute {name!r}")
    return getattr(import_module(f"midtone.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
