"""Decides the name and the format of a result."""

import os
from dataclasses import dataclass
from pathlib import Path

from midtone.errors import UsageError
from midtone.media.catalogue import ANY_BY_EXTENSION, RAW, TIFF, Format, writable

SUFFIX, FUSED = "-fixed", "-fused"


def stem(path: Path) -> str:
    """The name without a picture's or a clip's extension. `IMG.2024` has none."""
    return path.stem if path.suffix.lower() in ANY_BY_EXTENSION else path.name


@dataclass(frozen=True)
class Output:
    """Where results go: into one file, into a folder, or else beside their sources."""

    file: Path | None = None
    folder: Path | None = None
    extension: str | None = None

    @classmethod
    def parse(cls, output: str | os.PathLike[str] | None, format: str | None, one_source: bool) -> "Output":
        extension = format and writable(format.lower())[1]
        if output is None:
            return cls(extension=extension)
        path = Path(output)
        names_a_picture = path.suffix.lower() in ANY_BY_EXTENSION
        has_extension = names_a_picture or (one_source and path.suffix[1:].isalpha() and len(path.suffix) <= 5)
        if path.is_dir() or os.fspath(output).endswith(("/", os.sep)) or not has_extension:
            return cls(folder=path, extension=extension)
        if not one_source:
            raise UsageError(f"{path} names one file, but there are several sources: name a folder")
        if extension and writable(extension)[0] is not writable(path.suffix)[0]:
            raise UsageError(f"the format {format} contradicts the name {path}")
        return cls(file=path, extension=writable(path.suffix)[1])

    def destination(self, source: Path, format: Format, subfolder: Path = Path(), tag: str = "") -> tuple[Path, Format]:
        """A result keeps its source's extension, as spelt, unless that is missing or wrong for the content.

        With a `tag` its name ends in that, wherever it goes.
        """
        target, asked = TIFF if format is RAW else format, self.extension
        if asked and writable(asked)[0].is_clip != format.is_clip:
            if self.file:
                raise UsageError(
                    f"{source} is a {'clip' if format.is_clip else 'photo'}, and {self.file} cannot hold one"
                )
            asked = None  # on a mixed card, a format is for the files of its kind
        target = writable(asked)[0] if asked else target
        extension = asked or (source.suffix if source.suffix.lower() in target.extensions else target.extensions[0])
        if self.folder:
            return self.folder / subfolder / (stem(source) + tag + extension), target
        return self.file or source.with_name(stem(source) + (tag or SUFFIX) + extension), target
