"""The painter of videos, icons and sprites draws what the viewer does."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.player.same_picture import by_painter, by_three, decibels
from addon_tests.support import avatars, corpus
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import unit
from avatar_addon.humanoid.body import facing_axes
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.material import Image, Map, Material, Toon
from avatar_addon.model.posing import outline
from avatar_addon.rendering.painter import Painter

SIDE = 200
COLOURS, BUMPS, NUMBERS = range(3)
TOON = Toon(shade=(0.3, 0.1, 0.4), toony=0.7, shading_shift=-0.3)
MATERIALS = {
    "glossy": Material("", (0.6, 0.1, 0.1), roughness=0.25),
    "metal": Material("", (0.9, 0.7, 0.3), metallic=1, roughness=0.3),
    "no coat": Material("", (0.1, 0.1, 0.3), roughness=0.3, specular=0),
    "bumps": Material("", (0.5, 0.5, 0.5), normal_strength=1.5, maps={"normal": Map(BUMPS, scale=(2.0, 1.0))}),
    "maps of numbers": Material(
        "",
        metallic=1,
        roughness=1,
        maps={"metallic": Map(NUMBERS, "b"), "roughness": Map(NUMBERS, "g"), "occlusion": Map(NUMBERS, "r")},
    ),
    "glowing": Material(
        "", (0.1, 0.1, 0.1), emission=(1, 0.5, 0.2), maps={"emission": Map(COLOURS, scale=(2.0, 2.0), wrap="mirror")}
    ),
    "far too fine": Material("", unlit=True, maps={"colour": Map(COLOURS, scale=(40.0, 40.0))}),
    "cut out": Material("", (0.4, 0.3, 0.2), alpha_mode="mask", cutoff=0.2, maps={"alpha": Map(NUMBERS, "r")}),
    "glass": Material(
        "", (0.1, 0.5, 0.9), alpha=0.8, alpha_mode="blend", culled=True, maps={"alpha": Map(NUMBERS, "g")}
    ),
    "toon": Material(
        "", unlit=True, toon=TOON, maps={"colour": Map(COLOURS), "shade": Map(COLOURS, offset=(0.3, 0.0))}
    ),
    "toon with a rim": Material(
        "",
        (0.2, 0.2, 0.2),
        unlit=True,
        toon=replace(TOON, rim=(0.8, 0.4, 0), rim_power=2, matcap=(0.4, 0.4, 0.4)),
        maps={"matcap": Map(COLOURS)},
    ),
    "toon with an outline": Material(
        "", unlit=True, toon=replace(TOON, outline="worldCoordinates", outline_width=0.04, outline_colour=(0.1, 0.3, 0))
    ),
}


def waves(name, middle, reach, srgb):
    """A smooth image that repeats, and has no symmetry."""
    v, u = np.mgrid[:64, :64] * 2 * np.pi / 64
    channels = np.stack([np.sin(2 * u + 1), np.sin(3 * v + 2), np.sin(u + 2 * v), 0 * u], axis=2)
    return Image(name, pictures.encode_png((middle + channels * reach).astype(np.uint8)), "image/png", (64, 64), srgb)


def ball(material):
    skeleton = avatars.chain()
    tube = replace(avatars.tube(skeleton, radius=1, sides=24, rings=24), shape_keys=())
    latitudes = 1.5 * (2 * tube.positions[:, 2:] / tube.positions[:, 2].max() - 1)
    around = unit(tube.positions[:, :2])
    points = np.hstack([around * np.cos(latitudes), np.sin(latitudes)])
    images = (
        waves("Colours", (128, 128, 128, 255), (110, 110, 110, 0), True),
        waves("Bumps", (128, 128, 230, 255), (70, 70, 0, 0), False),
        waves("Numbers", (128, 150, 128, 255), (120, 100, 120, 0), False),
    )
    mesh = replace(tube, positions=points, normals=points[tube.corners])
    return Avatar("Ball", skeleton, (mesh,), (replace(material, name="Paint"),), images)


def likeness(page, visit, avatar, side, **options):
    """Of the avatar as its file holds it."""
    avatar = avatars.unpacked(visit(avatar).read_bytes())
    view = framing.frame(outline(avatar), framing.looking(facing_axes(avatar), 20, 8))
    return decibels(by_painter(Painter(avatar, 4 * side, **options), view, side), by_three(page, view, side))


@pytest.mark.slow
@pytest.mark.parametrize("name", MATERIALS)
def test_each_kind_of_material_looks_as_in_the_viewer(page, visit, name):
    least = 28 if name == "far too fine" else 34  # each renderer passes between mipmaps in its own way
    assert likeness(page, visit, ball(MATERIALS[name]), SIDE) > least


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["Godette_VRM0.vrm", "KayKit_Knight.glb", "Quaternius_Female.glb"])
def test_real_avatars_look_as_in_the_viewer(page, visit, corpus_mp4, name):
    """Clips and springs are left out, since the viewer would play them."""
    avatar = avatars.unpacked(corpus_mp4(corpus.AVATAR_FOLDER / name).read_bytes())
    assert likeness(page, visit, avatar.with_clips().with_components(Springs()), 360) > 30
