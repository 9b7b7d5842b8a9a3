"""Fix exposure and fuse brackets. The public names load on first use, so that importing midtone costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from midtone.errors import MidtoneError

if TYPE_CHECKING:
    from midtone.models.catalogue import list_models, load_model, load_module
    from midtone.tasks.evaluate import evaluate
    from midtone.tasks.fix_array import fix
    from midtone.tasks.fix_file import fix_file
    from midtone.tasks.fuse.arrays import fuse
    from midtone.tasks.fuse.files import fuse_files
    from midtone.tasks.transform import Transform
    from midtone.tasks.video.frames import fix_frames

__all__ = [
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
]

_HOMES = {
    "Transform": "tasks.transform",
    "evaluate": "tasks.evaluate",
    "fix": "tasks.fix_array",
    "fix_file": "tasks.fix_file",
    "fix_frames": "tasks.video.frames",
    "fuse": "tasks.fuse.arrays",
    "fuse_files": "tasks.fuse.files",
    "list_models": "models.catalogue",
    "load_model": "models.catalogue",
    "load_module": "models.catalogue",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'midtone' has no attribute {name!r}")
    return getattr(import_module(f"midtone.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
