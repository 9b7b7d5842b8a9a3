"""The errors that are about the user's input; each message is one line that names the cause."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

# In the words of OpenCV, ONNX Runtime, PyTorch, Python's threads and the dynamic loader.
_NO_MEMORY = ("Failed to allocate", "bad_alloc", "can't allocate memory", "can't start new thread", "failed to map")


class MidtoneError(Exception):
    """The base of every error that is about the user's input."""


class UsageError(MidtoneError, ValueError):
    """An argument is out of range, or two arguments contradict each other."""


class SourceError(MidtoneError):
    """An input is missing, damaged or not a picture."""


class TooLargeError(SourceError):
    """An input is past a stated limit."""


class DestinationError(MidtoneError):
    """A result cannot be stored where or how it was asked for."""


class DestinationExistsError(DestinationError):
    """Storing a result would replace a file."""


class ModelError(MidtoneError):
    """A model cannot be found or read."""


class MissingExtraError(MidtoneError, ImportError):
    """A job needs packages that the plain install leaves out."""


@contextmanager
def about(source: object) -> Iterator[None]:
    """Put the source's name before the message of a `SourceError`."""
    try:
        yield
    except SourceError as error:
        raise type(error)(f"{source}: {error}") from error


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also if another error stands in its place, so that a sound file is not called damaged."""
    if error is None or isinstance(error, MemoryError):
        return error is not None
    told = not isinstance(error, MidtoneError) and any(words in str(error) for words in _NO_MEMORY)
    return told or getattr(error, "errno", None) in (errno.ENOMEM, errno.EAGAIN) or is_out_of_memory(error.__cause__)


def cause(error: Exception) -> str:
    """One line for any error, so that a batch can go on."""
    if is_out_of_memory(error) and not isinstance(error, TooLargeError):
        return "there is not enough memory for it"
    if isinstance(error, MidtoneError):
        return str(error)
    return f"it failed unexpectedly ({type(error).__name__}: {' '.join(str(error).split())[:160]})"
