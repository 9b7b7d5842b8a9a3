"""Decides the name and the format of a result."""

import os
from dataclasses import dataclass

from midtone.errors import UsageError
from midtone.media import storage
from midtone.media.catalogue import ANY_BY_EXTENSION, SAVED_AS, Format, writable
from midtone.media.storage import Parts

SUFFIX, FUSED = "-fixed", "-fused"


def extension_of(location: str) -> str:
    """With its dot, as it is spelt."""
    return os.path.splitext(storage.split(location)[1])[1]


def stem(name: str) -> str:
    """The name without a picture's or a clip's extension. `IMG.2024` has none."""
    start, extension = os.path.splitext(name)
    return start if extension.lower() in ANY_BY_EXTENSION else name


@dataclass(frozen=True)
class Output:
    """Where results go: into one file, into a folder, or else beside their sources."""

    file: str | None = None
    folder: str | None = None
    extension: str | None = None
    temporary: bool = False
    """The folder is made for one result, which then leaves it."""

    @classmethod
    def parse(cls, output: str | os.PathLike[str] | None, format: str | None, one_source: bool) -> "Output":
        """Read the options `-o` and `--format`."""
        extension = format and writable(format.lower())[1]
        if output is None:
            return cls(extension=extension)
        location = storage.normal(os.fspath(output))
        suffix, remote = extension_of(location), storage.is_remote(location)
        mistyped = one_source and not remote and suffix[1:].isalpha() and len(suffix) <= 5
        is_folder = os.fspath(output).endswith(("/", os.sep)) or (not remote and os.path.isdir(location))
        if is_folder or not (suffix.lower() in ANY_BY_EXTENSION or mistyped):
            return cls(folder=location, extension=extension)
        if not one_source:
            raise UsageError(f"{location} names one file, but there are several sources: name a folder")
        if extension and writable(extension)[0] is not writable(suffix)[0]:
            raise UsageError(f"the format {format} contradicts the name {location}")
        return cls(file=location, extension=writable(suffix)[1])

    def destination(self, source: str, format: Format, subfolder: Parts = (), tag: str = "") -> tuple[str, Format]:
        """A result keeps its source's extension, as spelt, unless that is missing or wrong for the content.

        With a `tag` its name ends in that, wherever it goes.
        """
        target, asked = SAVED_AS.get(format, format), self.extension
        if asked and writable(asked)[0].is_clip != format.is_clip:
            if self.file:
                kind = "clip" if format.is_clip else "photo"
                raise UsageError(f"{source} is a {kind}, and {self.file} cannot hold one")
            asked = None  # on a mixed card, a format is for the files of its kind
        target = writable(asked)[0] if asked else target
        (folder, name), own = storage.split(source), extension_of(source)
        extension = asked or (own if own.lower() in target.extensions else target.extensions[0])
        if self.folder:
            return storage.join(self.folder, *subfolder, stem(name) + tag + extension), target
        return self.file or storage.join(folder, stem(name) + (tag or SUFFIX) + extension), target
