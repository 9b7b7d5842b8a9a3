"""What the page asks for: an edit of a picture, a view of it, or a file of it."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from midtone.models.catalogue import DEFAULT
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.web.api import ModelName


@dataclass(frozen=True)
class Edit:
    """The user's settings for one picture."""

    adjustments: Adjustments = field(default_factory=Adjustments)
    model: ModelName = ModelName(DEFAULT)  # noqa: RUF009 (it is a string)
    like: str | None = None
    """The key of the photo to match."""


@dataclass(frozen=True)
class Viewport:
    """A part of a picture on the screen."""

    step: PositiveInt
    """By how much the picture is reduced."""
    box: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt]
    """Left, top, right and bottom, in the reduced picture."""
    edit: Edit | None = None
    """None shows the original."""
    draft: bool = False
    """Leave out denoising, which takes most of the time."""
    time: NonNegativeFloat | None = None
    """Of a clip's frame, in seconds."""


@dataclass(frozen=True)
class Download:
    """A file of an edited picture. The options are those of the command."""

    edit: Edit = field(default_factory=Edit)
    format: str | None = None
    quality: int | None = None
    strip: bool = False
    resize: int | None = None

    @property
    def options(self) -> FileOptions:
        """The options as `fix` and `fuse` take them."""
        return FileOptions(self.format, self.quality, self.strip, resize=self.resize)


@dataclass(frozen=True)
class Bracket:
    """The keys of the frames to fuse, and the index of the reference frame if the user chose one."""

    frames: Annotated[list[str], Field(min_length=1)]
    reference: NonNegativeInt | None = None
