"""The JavaScript decoder against the Python one."""

import base64
import gzip
import json
import re
import struct
import subprocess
from dataclasses import asdict, replace
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from addon_tests.player.puppets import puppet
from addon_tests.support import avatars, corpus
from avatar_addon.core.errors import AvaportError
from avatar_addon.formats.mp4 import avatar_file, boxes, container
from avatar_addon.geometry import rotations
from avatar_addon.model.clip import Clip
from avatar_addon.model.components import storage
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.mesh import Skin
from avatar_addon.model.skeleton import Skeleton

FROZEN = sorted((Path(__file__).parents[1] / "frozen").glob("*.mp4"))
RELEASED = sorted((corpus.SHARED / "released").glob("*/*.mp4"))
PARTS = ("translation", "rotation", "scale")


def numbers(text, *shape):
    return np.frombuffer(base64.b64decode(text)).reshape(shape or -1)


def assert_same(ours, theirs, unit=1.0):
    """The finest step of any integer is 2⁻²⁴ of its unit, so numbers this close come from equal integers."""
    assert_allclose(ours, theirs, rtol=0, atol=1e-10 * unit)


def snake_case(name):
    return re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)


def snake_cased(values):
    return {snake_case(name): tuple(value) if type(value) is list else value for name, value in values.items()}


def assert_same_mesh(ours, mesh, size):
    assert (ours["name"], tuple(ours["slots"])) == (mesh.name, mesh.slots)
    assert_same(numbers(ours["positions"], -1, 3), mesh.positions, size)
    for name, values in snake_cased(ours).items():
        if name in {"sizes", "corners", "face_slots", "loose_edges"}:
            assert_array_equal(numbers(values), getattr(mesh, name).ravel())
    layers = [ours["normals"], *ours["uvMaps"], *ours["colours"]]
    assert [layer["name"] for layer in layers[1:]] == [*mesh.uv_maps, *mesh.colours]
    for layer, values in zip(layers, [mesh.normals, *mesh.uv_maps.values(), *mesh.colours.values()], strict=True):
        assert_same(numbers(layer["values"], -1, values.shape[1])[numbers(layer["indices"]).astype(int)], values)
    shape = (len(mesh.positions), ours["skin"]["width"])
    skin = Skin.from_rows(numbers(ours["skin"]["bones"], *shape).astype(int), numbers(ours["skin"]["weights"], *shape))
    assert_array_equal(skin.bones, mesh.skin.bones)
    assert_same(skin.weights, mesh.skin.weights)
    for own, key in zip(ours["shapeKeys"], mesh.shape_keys, strict=True):
        assert (own["name"], own["value"], tuple(own["slider"]), own["muted"]) == (
            key.name,
            key.value,
            key.slider,
            key.muted,
        )
        assert_array_equal(numbers(own["vertices"]), key.vertices)
        assert_same(numbers(own["offsets"], -1, 3), key.offsets, size)


def assert_same_clip(ours, clip, avatar):
    own = Clip.still(ours["name"], numbers(ours["frames"]), len(avatar.skeleton))
    for track in ours["tracks"]:
        values = numbers(track["values"], len(own.frames), -1)
        getattr(own, track["part"] + "s")[:, track["bone"]] = np.roll(values, int(track["part"] == "rotation"), axis=1)
        assert track["stepped"] == clip.stepped[track["bone"], PARTS.index(track["part"])]
    assert own.name == clip.name
    assert_same(own.frames, clip.frames)
    assert_same(own.translations, clip.translations, avatar.size)
    assert_same(rotations.to_matrix(own.rotations), rotations.to_matrix(clip.rotations))
    assert_same(own.scales, clip.scales)
    for track, theirs in zip(ours["shapes"], clip.shapes, strict=True):
        mesh = avatar.meshes[track["mesh"]]
        assert (mesh.name, mesh.shape_keys[track["key"]].name, track["stepped"]) == (
            theirs.mesh,
            theirs.key,
            theirs.stepped,
        )
        assert_same(numbers(track["values"]), theirs.values)


def assert_same_avatar(ours, data):
    opened = avatar_file.unpack(data, "test.mp4")
    avatar, skeleton = opened.avatar, opened.avatar.skeleton
    assert ours.get("refusal") is None
    assert (ours["name"], ours["fps"], ours["credits"], ours["bytes"]) == (
        avatar.name,
        avatar.fps,
        avatar.credits,
        opened.parts,
    )
    assert [(bone["name"], bone["parent"]) for bone in ours["bones"]] == [
        *zip(skeleton.names, skeleton.parents, strict=True)
    ]
    for bone, rest, length in zip(ours["bones"], skeleton.rigid_rest, skeleton.lengths, strict=True):
        assert_same([*bone["head"], bone["length"]], [*rest[:3, 3], length], avatar.size)
        assert_allclose(rotations.to_matrix(np.roll(bone["rotation"], 1)), rest[:3, :3], atol=1e-7)
    for own, mesh in zip(ours["meshes"], avatar.meshes, strict=True):
        assert_same_mesh(own, mesh, avatar.size)
    for own, clip in zip(ours["clips"], avatar.clips, strict=True):
        assert_same_clip(own, clip, avatar)
    stored = {kind: json.loads(text) for kind, text in storage.texts_of(avatar.components).items()}
    for kind in ("root_unit", "first_keys", "unity_settings"):  # they are only for writing other formats
        stored.pop(kind, None)
    text = json.dumps(ours.get("components", {}))
    assert json.loads(re.sub(r'"(override\w+|gravityDirection)":', lambda field: snake_case(field[0]), text)) == stored
    means = [list(image.mean) for image in avatar.images]
    assert ours.get("means", means)[: len(means)] == means
    pictures = [*avatar.images, avatar.component(Thumbnail).image]
    for own, image in zip([*ours["images"], ours.get("thumbnail")], pictures, strict=True):
        if own is image is None:
            continue
        assert {"mean": image.mean} | snake_cased(own) | {
            "data": numbers(own["data"]).astype(np.uint8).tobytes()
        } == vars(image)
    for own, material in zip(ours["materials"], avatar.materials, strict=True):
        maps = {texture.pop("role"): snake_cased(texture) for texture in own.pop("maps").values()}
        extras = {name: tuple(value) for name, value in own.pop("inputs").items()}
        toon = snake_cased(own.pop("toon")) if "toon" in own else None
        assert snake_cased(own) | {"maps": maps, "extras": extras, "toon": toon} == asdict(material)


def without_bones():
    worm = avatars.worm()
    mesh = replace(worm.meshes[0], skin=Skin.none(len(worm.meshes[0].positions)))
    clip = replace(Clip.still("Swell", worm.clips[0].frames, 0), shapes=worm.clips[0].shapes)
    return replace(worm, skeleton=Skeleton(), meshes=(mesh,), clips=(clip,), name=' a\t"<&>_x0041_ 腕')


def without_meshes():
    skeleton = avatars.chain(5)
    return replace(avatars.worm(), skeleton=skeleton, meshes=(), clips=(avatars.swaying(skeleton, frames=700),))


@pytest.fixture
def decoded(decode_in_node, tmp_path):
    def decode(data, chunk_size=0):
        (tmp_path / "test.mp4").write_bytes(data)
        return decode_in_node(tmp_path / "test.mp4", chunk_size)

    return decode


@pytest.fixture(scope="module")
def small():
    return avatars.packed(replace(avatars.worm(sides=6, rings=5), images=(avatars.picture(size=(2, 2)),)))


@pytest.mark.parametrize("build", [avatars.everything, without_bones, without_meshes, puppet])
def test_built_avatars_decode_alike_whole_and_in_chunks(decoded, build):
    data = avatars.packed(build())
    assert decoded(data, 37) == decoded(data)
    assert_same_avatar(decoded(data), data)


def test_the_sample_and_the_frozen_files_decode_alike(decoded, sample):
    for data in [avatars.packed(sample), *(path.read_bytes() for path in FROZEN)]:
        assert_same_avatar(decoded(data), data)


@pytest.mark.corpus
@pytest.mark.parametrize("source", [*corpus.AVATARS, *corpus.MOTIONS], ids=corpus.stem)
def test_the_corpus_decodes_alike(decode_in_node, corpus_mp4, source):
    assert_same_avatar(decode_in_node(corpus_mp4(source)), corpus_mp4(source).read_bytes())


@pytest.mark.corpus
@pytest.mark.parametrize("path", RELEASED, ids=corpus.stem)
def test_released_files_decode_alike(decode_in_node, path):
    assert_same_avatar(decode_in_node(path), path.read_bytes())


def with_graph_edit(old, new, avatar=None):
    contents = container.read(avatars.packed(avatar or avatars.worm(sides=4, rings=3)))
    xml = gzip.decompress(contents.items[1]).decode()
    assert old in xml
    items = [gzip.compress(xml.replace(old, new).encode()), *(contents.items[n] for n in sorted(contents.items)[1:])]
    return container.write([container.Item("", item) for item in items], replace(contents.tracks[0], seconds=[1.0]))


def test_a_further_version_leaves_the_first_readable(node, tmp_path):
    paths = [FROZEN[0], tmp_path / "next.mp4", tmp_path / "newer.mp4"]
    for path, version in zip(paths[1:], (98, 99), strict=True):
        path.write_bytes(with_graph_edit('version="2"', f'version="{version}"'))
    script = Path(__file__).with_name("furtherVersion.mjs")
    assert subprocess.check_output(["node", script, "98", *paths], text=True).splitlines() == [
        "Everything, with 3 meshes and 3 clips",
        "read by the further version",
        '"test.mp4" has format version 99, and needs a newer Avaport; update it.',
    ]


def test_headers_may_come_last_and_a_box_may_have_a_long_size(decoded, small):
    top = {kind: bytes(body) for kind, body in boxes.children(memoryview(small))}
    gap = len(small) - len(top["mdat"]) - len(top["ftyp"]) - 32
    media = struct.pack(">I4sQ", 1, b"mdat", len(top["mdat"]) + 16) + top["mdat"]
    headers = boxes.box("moov", top["moov"]) + bytes(4) + b"meta" + top["meta"]
    data = boxes.box("ftyp", top["ftyp"]) + boxes.box("free", bytes(gap)) + media + headers
    assert_same_avatar(decoded(data, 100), data)


def refusal_in_python(data):
    try:
        avatar_file.unpack(data, "test.mp4")
    except AvaportError as error:
        return str(error)
    return None


def test_a_file_that_is_cut_short_is_refused_in_the_same_words(decoded, small):
    for length in [*range(0, len(small), 23), len(small) - 1]:
        assert decoded(small[:length], 64)["refusal"] == refusal_in_python(small[:length])


def test_a_changed_byte_is_refused_wherever_python_refuses_it(decoded, small):
    refused = 0
    for place in range(0, len(small), 7):
        data = small[:place] + bytes([small[place] ^ 1 << place % 8]) + small[place + 1 :]
        refusal = decoded(data, 200 * (place % 2)).get("refusal")
        assert bool(refusal) == bool(refusal_in_python(data)), (place, refusal)
        refused += bool(refusal)
    assert refused > len(small) / 14


def test_damage_behind_sound_checksums_gets_the_same_verdict(decoded):
    packed, random = avatar_file.pack(avatars.worm(sides=6, rings=5), 1.0), np.random.default_rng(0)
    streams, clips = packed.streams, packed.streams.clips

    def changed(stream):
        place = random.integers(max(0, len(stream) - 3) if random.random() < 0.3 else 0, len(stream))
        return stream[:place] + random.bytes(1) + stream[place + 1 :]

    verdicts = set()
    for _ in range(12):
        damaged = [replace(streams, geometry=streams.geometry | {n: changed(s)}) for n, s in streams.geometry.items()]
        damaged += [replace(streams, clips=replace(clips, configuration=changed(clips.configuration)))]
        damaged += [replace(streams, clips=replace(clips, samples=[changed(clips.samples[0])]))]
        for data in (replace(packed, streams=each).write() for each in damaged):
            ours, refusal = decoded(data), refusal_in_python(data)
            verdicts.add(bool(refusal))
            if refusal:
                assert "refusal" in ours, refusal
            else:
                assert_same_avatar(ours, data)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('version="2"', 'version="1"'),
        ('version="2"', 'version="3"'),
        ('version="2"', ""),
        ('fps="24"', 'fps="nan"'),
        ('slots="0"', 'slots="7"'),
        ('bones="3"', 'bones="5000"'),
        ('size="32 32"', 'size="32 31"'),
        ('size="32 32"', 'size="32 20000"'),
        ('role="colour"', 'role="color"'),
        ('mirror_axis="', 'mirror_axis="3'),
        ("<Key ", '<Key name="Swell"/><Key '),
    ],
)
def test_a_false_scene_graph_is_refused_in_the_same_words(decoded, old, new):
    data = with_graph_edit(old, new)
    assert decoded(data)["refusal"] == refusal_in_python(data)


def with_component(kind, text):
    """It comes last, so it is the one of its kind that counts."""
    return with_graph_edit(
        "</Avaport>", f"<Component kind={quoteattr(kind)} value={quoteattr(text)}/></Avaport>", puppet()
    )


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("gaze", "{"),
        ("gaze", '{"origin": [0, 1]}'),
        ("gaze", '{"origin": [0, 1, 1e999]}'),
        ("gaze", '{"kind": "stare"}'),
        ("expressions", '{"items": [{}]}'),
        ("expressions", '{"items": null}'),
        ("springs", '{"groups": [{"name": "", "colliders": [0]}]}'),
        ("acting", '{"clips": {"Sway": {"expressions": {"aa": {"seconds": [0, 1]}}}}}'),
        pytest.param("constraints", "[" * 100_000, id="deep"),
    ],
)
def test_a_damaged_component_is_refused_in_the_same_words(decoded, kind, text):
    data = with_component(kind, text)
    assert f'its component "{kind}" is impossible' in refusal_in_python(data)
    assert decoded(data)["refusal"] == refusal_in_python(data)


@pytest.mark.parametrize("text", ["null", "[]", "7", '"text"', ""])
def test_a_component_that_is_no_object_is_refused(decoded, text):
    assert 'its component "springs" is impossible' in decoded(with_component("springs", text))["refusal"]


@pytest.mark.parametrize(
    ("kind", "text"), [("tail_wagging", "{"), ("constructor", "{}"), ("gaze", '{"head": "Bone2", "squint": 1}')]
)
def test_unknown_components_and_fields_are_skipped(decoded, kind, text):
    data = with_component(kind, text)
    assert_same_avatar(decoded(data), data)


@pytest.mark.parametrize(("old", "new"), [('outline="world', 'outline="wild'), ('image="0"', 'image="1"')])
def test_a_false_toon_material_is_refused_in_the_same_words(decoded, old, new):
    data = with_graph_edit(old, new, puppet())
    assert decoded(data)["refusal"] == refusal_in_python(data)


def test_a_packed_scene_is_called_that(decode_in_node):
    scene = Path(__file__).parents[1] / "frozen" / "scenes" / "version-1.mp4"
    assert "is a packed scene, and no avatar" in decode_in_node(scene)["refusal"]
