import json
import subprocess
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from addon_tests.support import fuzzing
from addon_tests.support.alive import alive
from addon_tests.support.avatars import everything, packed, unpacked, worm
from addon_tests.support.measures import states
from addon_tests.support.outside import PLAYER, needs_ffmpeg, needs_node
from avatar_addon.codec.versions import STREAM_SETS
from avatar_addon.core.errors import AvaportError
from avatar_addon.formats.mp4 import avatar_file, container
from avatar_addon.formats.mp4.schema import SCHEMAS
from avatar_addon.model.components.expressions import Expressions
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.components.storage import KINDS, texts_of
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.material import CHANNELS, MAP_ROLES, TOON_ROLES, WRAPS, Image, Map, Material, Toon
from avatar_addon.model.mesh import ShapeKey

FROZEN = Path(__file__).parents[1] / "frozen"
DATA = (FROZEN / "version1.mp4").read_bytes()
SOUND = unpacked(DATA)


def figures(avatar):
    """Sums over every array, weighted by place so that order counts."""
    arrays = {"bones": [avatar.skeleton.rest, avatar.skeleton.parents], "poses": list(states(avatar, stride=7))}
    for mesh in avatar.meshes:
        arrays[mesh.name] = [
            mesh.corners,
            mesh.normals,
            mesh.face_slots,
            *mesh.uv_maps.values(),
            *mesh.colours.values(),
        ]
    return {
        name: [float(np.cos(np.arange(array.size)) @ array.ravel()) for array in group]
        for name, group in arrays.items()
    }


def test_version_1_decodes_as_it_always_did():
    avatar, expected = unpacked(DATA), json.loads((FROZEN / "version1.json").read_text())
    assert figures(avatar) == {name: pytest.approx(values, abs=1e-6) for name, values in expected.items()}
    assert avatar.skeleton.names == ("root", "a.b[0]", 'q"<&>', "腕", "Bone4", "Bone5")
    assert [(clip.name, clip.span) for clip in avatar.clips] == [("Long", 399), ("Stepped", 11.25), ("Loop", 12)]
    assert avatar.materials[0].maps["colour"].scale == (2, 1) and avatar.credits == {"author": "Avaport"}


def test_version_2_decodes_as_it_always_did():
    avatar, expected = (
        unpacked((FROZEN / "version2.mp4").read_bytes()),
        json.loads((FROZEN / "version2.json").read_text()),
    )
    assert {kind: json.loads(text) for kind, text in texts_of(avatar.components).items()} == expected
    assert avatar.materials[0].toon.outline_width == 0.002 and avatar.component(Thumbnail).image.size == (8, 8)


def test_an_unknown_component_is_skipped_and_named(monkeypatch, avaport, tmp_path):
    with monkeypatch.context() as patch:
        patch.setitem(KINDS, "cloth", patch.delitem(KINDS, "springs") or Springs)
        (tmp_path / "a.mp4").write_bytes(packed(alive()))
    assert '"cloth"' in avaport("check", tmp_path / "a.mp4").stderr
    assert unpacked((tmp_path / "a.mp4").read_bytes()).has(Expressions)


def test_all_that_is_no_array_comes_back_and_the_parts_add_up():
    source = everything()
    opened = avatar_file.unpack(data := packed(source), "a")
    assert opened.avatar.materials == source.materials and opened.avatar.fps == 30
    assert [image.data for image in opened.avatar.images] == [image.data for image in source.images]
    assert sum(opened.parts.values()) == len(data)


def test_a_long_clip_is_cut_into_samples_of_ten_seconds():
    assert len(container.read(DATA).tracks[0].samples) >= 2


@given(st.integers(0, len(DATA) - 1))
def test_a_truncated_file_is_refused(length):
    with pytest.raises(AvaportError, match=r'^"test\.mp4" '):
        unpacked(DATA[:length])


@given(st.integers(0, len(DATA) - 1), st.integers(1, 255))
def test_an_altered_file_is_refused_or_reads_the_same(place, mask):
    data = bytearray(DATA)
    data[place] ^= mask
    try:
        avatar = unpacked(bytes(data))
    except AvaportError:
        return
    assert np.array_equal(avatar.meshes[0].positions, SOUND.meshes[0].positions) and avatar.materials == SOUND.materials
    assert all(np.array_equal(a.bases(), b.bases()) for a, b in zip(avatar.clips, SOUND.clips, strict=True))


@pytest.mark.parametrize("reader", fuzzing.READERS)
@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_behind_the_checksums_gives_only_our_own_errors(reader, edits):
    read, seed = fuzzing.READERS[reader]()
    data = bytearray(seed)
    for place, value in edits:
        data[int(place * len(data))] = value
    assert fuzzing.attempt(read, bytes(data)) in {"read", "refused"}


def test_a_later_version_leaves_version_1_readable_and_is_refused_in_words_before_its_time(monkeypatch):
    later, last = max(SCHEMAS) + 1, SCHEMAS[max(SCHEMAS)]
    with monkeypatch.context() as patch:
        patch.setitem(SCHEMAS, later, replace(last, material={**last.material, "roughness": 0.9}))
        patch.setitem(STREAM_SETS, later, replace(STREAM_SETS[1], geometry=STREAM_SETS[1].geometry[::-1]))
        data = avatar_file.pack(worm(frames=3), 1).write()
        assert unpacked(data).materials == worm().materials
        assert unpacked(DATA).materials == SOUND.materials and figures(unpacked(DATA)) == figures(SOUND)
    with pytest.raises(AvaportError, match=f"format version {later}, and needs a newer Avaport"):
        unpacked(data)


def test_the_schema_has_every_field_of_the_model():
    """A field that is new needs a new version, or it would be lost in silence."""
    schema = SCHEMAS[max(SCHEMAS)]
    stored = {
        ShapeKey: {"name", "vertices", "offsets", *schema.key},
        Material: {"name", "maps", "extras", "toon", *schema.material},
        Toon: set(schema.toon),
        Map: {"image", *schema.map},
        Image: {"name", "data", "mime", "size", *schema.image},
    }
    assert stored == {kind: {each.name for each in fields(kind)} for kind in stored}
    assert (schema.map_roles, schema.channels, schema.wraps) == (MAP_ROLES + TOON_ROLES, CHANNELS, WRAPS)


def test_the_samples_streams_do_not_grow(sample):
    """Lower a figure when it shrinks."""
    parts = avatar_file.parts(packed(sample))
    recorded = {
        "skeleton": 114,
        "connectivity": 119,
        "positions": 3027,
        "corners": 2070,
        "skin": 202,
        "shape_keys": 1851,
        "clips": 1206,
    }
    assert {name: parts[name] for name in recorded if parts[name] >= 1.02 * recorded[name]} == {}


def test_counts_past_the_limits_are_refused_before_allocating():
    sound = avatar_file.pack(everything().with_clips(), 1)
    with pytest.raises(AvaportError, match="limit is 4,096"):
        unpacked(replace(sound, graph=replace(sound.graph, bones=10**9)).write())


@needs_ffmpeg
def test_ffmpeg_parses_it_and_what_it_strips_is_refused(tmp_path):
    probe = json.loads(
        subprocess.check_output(["ffprobe", "-v", "error", "-show_packets", "-of", "json", FROZEN / "version1.mp4"])
    )
    assert [int(packet["size"]) for packet in probe["packets"]] == [
        len(s) for s in container.read(DATA).tracks[0].samples
    ]
    subprocess.check_call(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "color=d=0.2:s=32x32", tmp_path / "video.mp4"])
    with pytest.raises(AvaportError, match="is a video with no avatar in it"):
        unpacked((tmp_path / "video.mp4").read_bytes())


@needs_node
def test_mp4box_finds_the_items_and_the_samples():
    script = """import("mp4box").then(({ createFile }) => {
        const file = createFile(true), buffer = new Uint8Array(require("fs").readFileSync(process.argv[1])).buffer;
        buffer.fileStart = 0; file.appendBuffer(buffer); file.flush();
        const items = file.items.filter(Boolean).map((item) => item.size);
        console.log(JSON.stringify([items, file.getInfo().tracks.map((track) => track.nb_samples)])); })"""
    items, samples = json.loads(subprocess.check_output(["node", "-e", script, FROZEN / "version1.mp4"], cwd=PLAYER))
    contents = container.read(DATA)
    assert (items, samples) == ([len(item) for item in contents.items.values()], [len(contents.tracks[0].samples)])
