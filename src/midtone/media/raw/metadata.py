"""Gathers a RAW file's metadata from wherever its maker keeps it, for the developed photo."""

import struct
from contextlib import suppress

import rawpy

from midtone.media.metadata import exif, xmp
from midtone.media.metadata.directories import EXIF, GPS, RATIONAL, SHORT, Directory, Entry, Structure
from midtone.media.picture import Metadata
from midtone.media.raw import ciff

_XMP, _IPTC, _PANASONIC_JPEG = 700, 33723, 0x2E
_SHUTTER, _APERTURE, _SENSITIVITY, _TAKEN, _FOCAL_LENGTH = 0x829A, 0x829D, 0x8827, 0x9003, 0x920A
_SENSOR_PATTERN, _ASCII = 0xA302, 2
_SHOOTING_DATA = {_SHUTTER, _APERTURE, 0x8822, _SENSITIVITY, _TAKEN, *range(0x9201, _FOCAL_LENGTH + 1)}
"""The EXIF tags that TIFF/EP, and so some cameras and phones, put in the main directory."""
_CR3_BOXES = (b"CMT1", b"CMT2", b"CMT4")
_CR3_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_DEVELOPERS = ("http://ns.adobe.com/camera-raw-", "http://darktable.sf.net/")  # XMP namespaces of their settings
_MEDIA_TYPE = "http://purl.org/dc/elements/1.1/", "format"
_BLOCK = 1 << 16


def _in_jpeg(data: bytes) -> Directory:
    at = data.find(exif.SIGNATURE, 0, _BLOCK)
    return exif.parse(exif.block(data[at : at + _BLOCK]))


def _in_boxes(data: bytes) -> Directory:
    """Canon's CR3 keeps each directory, and the XMP packet, in a box of its own."""
    main, details, gps = (exif.parse(data[(at := data.find(box) + 4) : at + _BLOCK]) for box in _CR3_BOXES)
    main.children = {tag: child for tag, child in ((EXIF, details), (GPS, gps)) if child.entries}
    if (at := data.find(_CR3_XMP, 0, 16 * _BLOCK)) >= 8:
        main.entries[_XMP] = Entry(1, data[at + 16 : at - 8 + int.from_bytes(data[at - 8 : at - 4])])
    return main


def main_directory(data: bytes) -> Directory:
    """The main directory. Most makers start the file with it; Fujifilm and Panasonic put it in the preview."""
    if data[4:8] == b"ftyp":
        return _in_boxes(data)
    if data.startswith(ciff.SIGNATURE):
        return ciff.read_directory(data)
    if data.startswith(b"\0MRM"):
        return exif.parse(data[(at := data.find(b"\0TTW", 0, _BLOCK) + 8) : at + 4 * _BLOCK])
    if data.startswith((b"II", b"MM")):
        with suppress(struct.error, StopIteration):
            main = next(Structure(data).chain())
            preview = _in_jpeg(main.entries[_PANASONIC_JPEG].value) if _PANASONIC_JPEG in main.entries else None
            if preview and preview.order == main.order:
                main.entries, main.children = preview.entries | main.entries, main.children | preview.children
            return main
    return _in_jpeg(data)


def _complete(details: Directory, raw: rawpy.RawPy) -> None:
    """Add the shooting data that LibRaw found outside EXIF."""
    shot, found = raw.other, Directory(details.order)
    if 1e-6 < shot.shutter_speed < 1e5:
        found.set(_SHUTTER, RATIONAL, *ciff.exposure_time(shot.shutter_speed))
    for tag, value in ((_APERTURE, shot.aperture), (_FOCAL_LENGTH, shot.focal_length)):
        if 0 < value < 1e5:
            found.set(tag, RATIONAL, round(10 * value), 10)
    if 1 <= shot.iso_speed < 1 << 16:
        found.set(_SENSITIVITY, SHORT, int(shot.iso_speed + 0.5))
    if shot.timestamp.year > 1970:
        found.entries[_TAKEN] = Entry(_ASCII, shot.timestamp.strftime("%Y:%m:%d %H:%M:%S").encode() + b"\0")
    details.entries = found.entries | details.entries


def _remove_stale(packet: xmp.Packet) -> None:
    packet.remove_namespaces(_DEVELOPERS)
    packet.remove(lambda *name: name == _MEDIA_TYPE)


def read_metadata(data: bytes, raw: rawpy.RawPy) -> Metadata:
    """EXIF, XMP and IPTC, less what describes the sensor's values or another program's development of them."""
    main = main_directory(data)
    details = main.children.pop(EXIF, Directory(main.order))
    details.entries.pop(_SENSOR_PATTERN, None)
    details.entries = {tag: main.entries[tag] for tag in _SHOOTING_DATA & set(main.entries)} | details.entries
    _complete(details, raw)
    if details.entries:
        main.children[EXIF] = details
    packet, iptc = (entry.value if (entry := main.entries.get(tag)) else None for tag in (_XMP, _IPTC))
    if packet and any(mark.encode() in packet for mark in (*_DEVELOPERS, ":format")):
        packet = xmp.edited(packet, _remove_stale)
    return Metadata(exif.build(main, exif.CAPTIONS), packet, iptc)
