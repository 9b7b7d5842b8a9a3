"""The named controls that the meter sets, users change, a clip smooths and a series shares."""

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Controls(Generic[Value]):
    """All are 0 for no change, and act in the direction of a RAW converter's slider of the same name.

    Each is a float, or in training a tensor with a value for each picture.

    >>> (0.5 * Controls(exposure=2.0) + Controls(shadows=0.25)).exposure
    1.0
    """

    exposure: Value = 0.0  # type: ignore[assignment]
    """In stops. Highlights roll off instead of clipping."""
    highlights: Value = 0.0  # type: ignore[assignment]
    """From -1 to 1: darkens or brightens the areas that are well lit, and keeps their texture."""
    shadows: Value = 0.0  # type: ignore[assignment]
    """From -1 to 1: the same for the areas in shade."""
    whites: Value = 0.0  # type: ignore[assignment]
    """In stops: how much of any darkening pure white is spared, so that burnt areas do not turn grey."""
    blacks: Value = 0.0  # type: ignore[assignment]
    """From -1 to 0: takes veiling glare out of the darkest tones, where a lift would turn it into haze."""
    contrast: Value = 0.0  # type: ignore[assignment]
    saturation: Value = 0.0  # type: ignore[assignment]
    """-1 is grey."""
    warmth: Value = 0.0  # type: ignore[assignment]
    """From blue to amber."""
    tint: Value = 0.0  # type: ignore[assignment]
    """From green to magenta."""

    def values(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())

    def __add__(self, other: Self) -> Self:
        return type(self)(*(ours + theirs for ours, theirs in zip(self.values(), other.values(), strict=True)))

    def __rmul__(self, factor: float) -> Self:
        return type(self)(*(factor * value for value in self.values()))

    def __bool__(self) -> bool:
        return any(self.values())
