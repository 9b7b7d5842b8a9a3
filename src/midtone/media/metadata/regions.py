"""Face and focus regions, which are given in stored pixels, moved to where those lie in the upright picture."""

from contextlib import suppress

from midtone.media.metadata import xmp

MWG = "http://www.metadataworkinggroup.com/schemas/regions/"
"""The Metadata Working Group's regions, which Apple, Lightroom, Picasa and digiKam write."""


def upright_point(x: float, y: float, orientation: int) -> tuple[float, float]:
    """Where a point of the stored picture is shown. Both run from 0 to 1, from the top left."""
    x, y = (y, x) if orientation >= 5 else (x, y)
    return 1 - x if orientation in (2, 3, 6, 7) else x, 1 - y if orientation in (3, 4, 7, 8) else y


def _move(structure: xmp.Node, orientation: int, size: tuple[int, int]) -> None:
    fields = {field.localName: field for field in xmp.fields(structure)}
    numbers: dict[str, float] = {}
    if structure.localName == "AppliedToDimensions":
        numbers = dict(zip("wh", size, strict=True))
    elif structure.localName == "Area":
        with suppress(KeyError, ValueError):
            centre = upright_point(float(xmp.text(fields["x"])), float(xmp.text(fields["y"])), orientation)
            numbers = dict(zip("xy", centre, strict=True))
            if orientation >= 5:
                numbers |= {"w": float(xmp.text(fields["h"])), "h": float(xmp.text(fields["w"]))}
    for name in numbers.keys() & fields.keys():
        xmp.set_text(fields[name], f"{numbers[name]:.7g}")


def moved(packet: bytes, orientation: int, size: tuple[int, int]) -> bytes | None:
    """The packet for pixels that were turned by `orientation` and are now of `size`, a width and a height."""

    def move(parsed: xmp.Packet) -> None:
        if (regions := parsed.find(MWG, "Regions")) is not None and regions.childNodes:
            for structure in regions.getElementsByTagNameNS(MWG, "*"):
                _move(structure, orientation, size)

    return xmp.edited(packet, move) if MWG.encode() in packet else packet
