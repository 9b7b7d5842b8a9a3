"""A model as a step of a data set's pipeline."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from midtone.models.catalogue import DEFAULT, find_card
from midtone.photo.arrays import fix
from midtone.photo.options import Adjustments, WhiteBalance


@dataclass(frozen=True)
class Transform:
    """Fixes the picture of a sample, and passes its labels on. It can be pickled, so a loader's workers may use it.

    A sample is a picture, a picture and then labels, or a mapping with the picture under `key`. It runs on the CPU by
    default, because a worker that was forked cannot start a GPU. The other fields are the options of `fix`.

    >>> import numpy as np
    >>> picture, label = Transform()(np.full((32, 32, 3), 20, np.uint8), "cat")
    >>> picture.shape, label
    ((32, 32, 3), 'cat')
    """

    model: str | os.PathLike[str] = DEFAULT
    strength: float = 1.0
    exposure: float = 0.0
    denoise: float = 1.0
    device: str = "cpu"
    key: str = "image"
    shadows: float = 0.0
    highlights: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    warmth: float = 0.0
    tint: float = 0.0
    white_balance: WhiteBalance = "keep"

    def __post_init__(self) -> None:
        Adjustments(**{field.name: getattr(self, field.name) for field in fields(Adjustments)})
        find_card(self.model)

    def __call__(self, sample: Any, *labels: Any) -> Any:
        if labels:
            return self(sample), *labels
        if isinstance(sample, Mapping):
            return {**sample, self.key: self(sample[self.key])}
        if isinstance(sample, list):  # a batch, as Hugging Face's data sets pass it
            return list(map(self, sample))
        if isinstance(sample, tuple):
            return self(sample[0]), *sample[1:]
        options: dict[str, Any] = {name: value for name, value in vars(self).items() if name != "key"}
        return fix(sample, **options)
