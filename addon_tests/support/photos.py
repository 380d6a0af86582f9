"""Images as cameras and editors save them, with a marker wherever they tell of people and places."""

from io import BytesIO

from PIL import Image, ImageCms, PngImagePlugin

MARKER = "PRIVATE"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
_ARTIST, _ORIENTATION, _GPS, _MAP_DATUM, _LATITUDE = 315, 274, 0x8825, 18, 2


def photo(kind, orientation=1, seed=0, **options):
    """`kind` is one of Pillow's formats."""
    picture = Image.merge("RGB", [Image.linear_gradient("L").rotate(90 * turn + seed) for turn in range(3)])
    picture = picture.resize((48, 32))
    exif = Image.Exif()
    exif[_ARTIST] = f"{MARKER} author"
    exif[_ORIENTATION] = orientation
    exif[_GPS] = {_MAP_DATUM: f"{MARKER} place", _LATITUDE: (48.0, 51.0, 29.0)}
    xmp = f"<x:xmpmeta xmlns:x='adobe:ns:meta/'>{MARKER}</x:xmpmeta>".encode()
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Author", MARKER)
    texts.add_itxt("Comment", MARKER)
    texts.add(b"prVt", MARKER.encode())
    options |= {"exif": exif.tobytes(), "icc_profile": PROFILE, "xmp": xmp, "comment": MARKER, "pnginfo": texts}
    picture.save(file := BytesIO(), kind, id_section=MARKER.encode(), **options)
    appended = f"{MARKER} video of a motion photo".encode() if kind in {"JPEG", "PNG", "WEBP", "GIF", "TIFF"} else b""
    return file.getvalue() + appended
