"""Decides how each of a photo's companions reaches the result: copied, coded anew, or not at all."""

from dataclasses import replace

import cv2
import numpy as np

from midtone.errors import is_out_of_memory
from midtone.media.catalogue import JPEG, Format
from midtone.media.companions import GAIN_MAP, Companion, Content
from midtone.media.gain_maps import GainMap
from midtone.media.picture import Page, Picture


def _loaded(companion: Companion, page: Page, target: Format) -> Content:
    assert companion.load
    content = companion.load()
    if not isinstance(content, GainMap):
        return content
    if target is JPEG and (page.raster.hdr or content.parameters.base_headroom > content.parameters.alternate_headroom):
        raise ValueError("it leads from HDR to SDR")
    if content.pixels.shape[0] <= page.raster.height:
        return content
    reduced = cv2.resize(content.pixels, (page.raster.width, page.raster.height), interpolation=cv2.INTER_AREA)
    return replace(content, pixels=np.atleast_3d(reduced))


def carry(picture: Picture, source: Format, target: Format, strip: bool) -> Picture:
    """The picture with `verbatim` and `attachments` set, and a note for each companion that stays behind.

    With `strip` only the gain map is kept, and coded anew from its pixels and numbers. A clip has a place, voices and a
    date of its own, and a depth map is of no use without its metadata.
    """
    page, notes, attachments = picture.pages[0], list[str](), list[Content]()
    verbatim = target is source and "companions" in target.holds and not strip
    lost = []
    for companion in picture.companions:
        is_gain_map = companion.name == GAIN_MAP
        if verbatim and not (is_gain_map and companion.load and page.resized):
            continue
        if "companions" not in target.holds or not companion.load or (strip and not is_gain_map):
            lost.append(companion.name)
            continue
        try:
            attachments.append(_loaded(companion, page, target))
        except Exception as error:  # each decoder has its own ways of failing, and the photo itself is sound
            if is_out_of_memory(error):
                raise
            if not verbatim:
                notes.append(f"its {companion.name} cannot be converted ({error}): dropped")
    if names := ", ".join(dict.fromkeys(lost)):
        notes.append(
            f"stripped with the metadata: {names}" if strip else f"lost in the conversion to {target.name}: {names}"
        )
    return replace(picture, verbatim=verbatim, attachments=tuple(attachments), notes=(*picture.notes, *notes))
