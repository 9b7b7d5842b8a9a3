"""Small photos for batches, as the bytes of their files."""

from io import BytesIO

from PIL import ExifTags, Image
from scenes import dark


def photo(name="coffee", format="JPEG", taken=None, gps=False, stops=-3.5):
    exif, file = Image.Exif(), BytesIO()
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:05:06 {taken}"
    if gps:
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 51.0, 30.0)
    Image.fromarray(dark(name, 4, stops)).save(file, format, **({"exif": exif} if taken or gps else {}))
    return file.getvalue()


def sidecar(stars):
    return (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="%d"/></rdf:RDF></x:xmpmeta>' % stars
    )


def opened(content):
    return Image.open(BytesIO(content))


def has_gps(content):
    return bool(opened(content).getexif().get_ifd(ExifTags.IFD.GPSInfo))
