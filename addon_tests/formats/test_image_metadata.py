import base64
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from addon_tests.support.avatars import picture, worm
from addon_tests.support.photos import MARKER, PROFILE, photo
from avatar_addon import api
from avatar_addon.formats.image_metadata import stripped, without_private_data
from avatar_addon.model.components.thumbnail import Thumbnail

KINDS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "TGA")


def opened(data):
    return Image.open(BytesIO(data))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS),
        ("JPEG", {"progressive": True, "restart_marker_blocks": 1}),
        ("WEBP", {"lossless": True}),
        ("TIFF", {"strip_size": 500}),
        ("TIFF", {"big_tiff": True}),
    ],
)
def test_the_markers_go_and_the_pixels_and_their_profile_stay(kind, options):
    data = photo(kind, **options)
    bare = stripped(data)
    assert MARKER.encode() in data and MARKER.encode() not in bare
    assert np.array_equal(opened(bare).convert("RGB"), opened(data).convert("RGB"))
    assert opened(bare).info.get("icc_profile") == (None if kind in {"GIF", "TGA"} else PROFILE)
    assert stripped(bare) == bare


def test_a_palettes_transparency_stays():
    Image.linear_gradient("L").convert("P").save(file := BytesIO(), "PNG", transparency=7)
    assert stripped(file.getvalue()) == file.getvalue()


def test_blenders_stamp_goes_from_an_exr(scene, tmp_path):
    import bpy

    scene.render.engine, scene.cycles.samples = "CYCLES", 1
    scene.render.resolution_x = scene.render.resolution_y = 4
    scene.camera = bpy.data.objects.new(MARKER, bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(scene.camera)
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.filepath = str(tmp_path / "a.exr")
    bpy.ops.render.render(write_still=True)
    data = (tmp_path / "a.exr").read_bytes()
    (tmp_path / "b.exr").write_bytes(stripped(data))
    assert MARKER.encode() in data and MARKER.encode() not in stripped(data)
    before, after = (bpy.data.images.load(str(tmp_path / name)).pixels[:] for name in ("a.exr", "b.exr"))
    assert before == after and len(after) == 4 * 4 * 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_photo_that_was_taken_sideways_keeps_its_orientation_only_where_asked(kind):
    data = photo(kind, orientation=6)
    turned = stripped(data, keep_orientation=True)
    assert MARKER.encode() not in turned and dict(opened(turned).getexif()) == {274: 6}
    assert ImageOps.exif_transpose(opened(stripped(data))).size == (48, 32)


@given(st.sampled_from(KINDS), st.floats(0, 1), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_image_raises_nothing_and_never_grows_by_much(kind, share, junk, is_cut):
    data = photo(kind)
    place = int(share**4 * len(data))
    data = data[:place] + junk + (b"" if is_cut else data[place + len(junk) :])
    assert len(stripped(data)) <= len(data) + 16


def test_thumbnails_are_stripped_too_and_names_lose_their_folders():
    image = replace(picture(rf"C:\Users\{MARKER}\skin.png"), data=photo("PNG"))
    avatar = without_private_data(replace(worm(), images=(image, picture("a/b"))).with_components(Thumbnail(image)))
    assert [each.name for each in avatar.images] == ["skin.png", "a/b"]
    assert MARKER.encode() not in avatar.component(Thumbnail).image.data


@pytest.mark.parametrize(
    "embedded",
    [
        lambda data: f'<a href="data:image/jpeg;base64,{base64.b64encode(data).decode()}"/>',
        lambda data: '<a href="data:image/jpeg;base64,{}"/>'.format(
            base64.encodebytes(data).decode().replace("\n", "&#10;")
        ),
        lambda data: f'<hex format="JPG">{data.hex().upper()}</hex>',
    ],
    ids=["data URL", "wrapped", "COLLADA"],
)
def test_a_packed_scene_strips_the_images_inside_its_text_and_still_verifies(tmp_path, embedded):
    (tmp_path / "a.xml").write_text(embedded(photo("JPEG")))
    api.pack(tmp_path / "a.xml", tmp_path / "a.mp4")
    api.unpack(tmp_path / "a.mp4", tmp_path / "b.xml")
    assert (tmp_path / "b.xml").read_text() == embedded(stripped(photo("JPEG"))).replace("&#10;", "")
    assert api.verify(tmp_path / "a.xml", tmp_path / "a.mp4").ok


def test_formats_that_only_packed_scenes_carry():
    radiance = b"#?RADIANCE\n# /home/%b\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\n\n\n\n" % MARKER.encode()
    assert stripped(radiance) == b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\n\n\n\n"
    assert MARKER.encode() not in stripped(photo("TGA")[:-26], ending=".TGA")
