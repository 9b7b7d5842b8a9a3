"""A run's checkpoint: one safetensors file with every tensor, and the recipe and the history as JSON beside them."""

from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from midtone.errors import ModelError
from midtone.media.storage import commit

CHECKPOINT = "checkpoint.safetensors"
FORMAT = 1


class Validation(msgspec.Struct, frozen=True):
    """The validation loss and PSNR (dB) after `step` steps."""

    step: int
    training_loss: float | None
    """The mean since the previous validation."""
    loss: float
    psnr: float


class Progress(msgspec.Struct):
    """The state of a run apart from its tensors. The field names are part of the checkpoint format."""

    recipe: dict[str, Any]
    data: str
    """A digest of the names of the training files, and of the number of processes."""
    step: int = 0
    history: list[Validation] = []
    finished: bool = False
    format: int = FORMAT

    @property
    def best(self) -> Validation:
        """The validation whose weights become the model."""
        if self.recipe["keep"] == "last":
            return self.history[-1]
        return min(self.history, key=lambda check: check.loss)


def write_checkpoint(folder: Path, progress: Progress, tensors: dict[str, Tensor]) -> None:
    """Replace the checkpoint in `folder` atomically."""
    packed = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    with commit(folder / CHECKPOINT, overwrite=True) as file:
        file.write(save(packed, {"progress": msgspec.json.encode(progress).decode()}))


def read_checkpoint(folder: Path) -> tuple[Progress, dict[str, Tensor]] | None:
    """The progress and the tensors saved in `folder`, or None if it has no checkpoint."""
    if not (path := folder / CHECKPOINT).exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            fields = msgspec.json.decode(file.metadata()["progress"])
            if fields["format"] > FORMAT:
                raise ModelError(f"{path} has format {fields['format']} and this midtone reads up to {FORMAT}")
            return msgspec.convert(fields, Progress), {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, msgspec.MsgspecError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged ({error}); --overwrite starts the run again") from error
