"""Foretells what a fix would do to a file, from a reduced copy, without rendering or writing it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from midtone.image.ranges import Planes
from midtone.image.resizing import fitted
from midtone.media.catalogue import JPEG, Format
from midtone.media.files import read_picture
from midtone.media.fitting import check_size
from midtone.media.metadata.capture import read_capture
from midtone.media.picture import Admit, Page, Picture
from midtone.photo.file import scenes_of
from midtone.photo.options import Adjustments
from midtone.photo.rendering import Decision, prepare
from midtone.photo.results import Clipping

if TYPE_CHECKING:
    from midtone.models.interface import Look, Model
    from midtone.swift.matching import Shot

CLIP_NOTE = "a clip's controls change as it plays: these are for a frame from its start"

_JPEG_SIDE, _RAW_SIDE = 250, 1000  # a JPEG comes at twice its side or more; the meter reads 192 pixels
_COUNTED = 1 << 14  # pixels, which put a share within 0.4 points
_BLACK, _WHITE = 2.5 / 255, 252.5 / 255


@dataclass(frozen=True)
class Prediction:
    """What a fix would do to a photo's pixels."""

    changed: bool
    controls: dict[str, float] | None = None
    clipping: Clipping | None = None
    notes: tuple[str, ...] = ()


def _clipped(planes: Planes, visible: np.ndarray) -> tuple[float, float]:
    peak = planes.max(0)[visible]
    return round(float(np.mean(peak < _BLACK)), 4), round(float(np.mean(peak > _WHITE)), 4)


def _clipping(decision: Decision) -> Clipping | None:
    """Counted in single pixels, since averaging would hide small highlights."""
    [picture, *_], _, correction = decision
    step = int((picture.height * picture.width / _COUNTED) ** 0.5) + 1
    rows, columns = (slice(min(step, side) // 2, None, step) for side in (picture.height, picture.width))
    before, opacity = correction.model_planes(picture.crop((rows, columns)))
    visible = np.ones(before.shape[1:], bool) if opacity is None else opacity > 0
    if not visible.any():
        return None
    return Clipping(*_clipped(correction.preview(before), visible), *_clipped(before, visible))


def _read(source: BinaryIO, format: Format, admit: Admit) -> Picture:
    if not format.is_clip:
        return read_picture(source, format, admit, _JPEG_SIDE if format is JPEG else _RAW_SIDE)
    from midtone.media.video.poster import read_poster

    return Picture((Page(read_poster(source, format, admit)),), notes=(CLIP_NOTE,))


def predict(
    source: BinaryIO,
    format: Format,
    target: Format,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    admit: Admit,
    look: "Look | None" = None,
    like: "Shot | None" = None,
    resize: int | None = None,
) -> Prediction:
    """What `correct_photo` would do with these arguments. The controls and the clipping are the first page's."""
    picture = _read(source, format, admit)
    if not format.is_clip:
        check_size(picture, target, resize)
    capture = read_capture(picture.pages[0].metadata.exif)
    decisions = [prepare(scene, model, adjustments, look, like, capture) for scene in scenes_of(picture)]
    changed = any(fitted(page.full_shape, resize) != page.full_shape for page in picture.pages)
    changed |= any(not each.correction.is_idle for each in decisions if each)
    prediction = Prediction(changed, notes=picture.notes)
    if not (first := decisions[0]):
        return prediction
    return replace(prediction, controls=first.correction.look.controls, clipping=_clipping(first))
