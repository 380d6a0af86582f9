"""Small avatars, built in code."""

from dataclasses import replace

import numpy as np

from avatar_addon.core.report import Report
from avatar_addon.create.sample.solids import limb
from avatar_addon.formats.collada import writing as collada_writing
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.geometry import rotations
from avatar_addon.geometry.polygons import Polygons
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip, FaceAction, ShapeTrack
from avatar_addon.model.components.credits import Credits
from avatar_addon.model.material import Image, Map, Material
from avatar_addon.model.mesh import Mesh, ShapeKey, Skin
from avatar_addon.model.pictures import encode_png
from avatar_addon.model.skeleton import Skeleton


def chain(count=3, length=1.75):
    """Bones one above the other."""
    heads = np.outer(np.arange(count) * length / count, [0, 0, 1])
    axes = np.tile([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]], (count, 1, 1))
    names = tuple(f"Bone{index}" for index in range(count))
    return Skeleton("Rig", names, np.arange(count) - 1, rotations.affine(axes, heads), np.full(count, length / count))


def mesh_of(positions, faces, name="Mesh", **parts):
    positions, sizes = np.array(positions, float), np.array([len(face) for face in faces], np.int64)
    corners = np.array([vertex for face in faces for vertex in face], np.int64)
    normals = Polygons(sizes, corners).smooth_normals(positions, corners)
    normals[~normals.any(axis=1)] = (0, 0, 1)
    parts = {"skin": Skin.none(len(positions))} | parts
    return Mesh(name, positions, sizes, corners, normals, np.zeros(len(sizes), np.int64), **parts)


def tube(skeleton, name="Tube", radius=0.15, sides=12, rings=14, material=0):
    """Around a chain, with smooth weights, and a key that swells its middle."""
    mesh = limb(2, [(0, 0, 0.1, radius, radius), (0, 0, 1.65, radius, radius)], material, sides, rings)
    middles = (skeleton.heads + skeleton.tails)[:, 2] / 2
    weights = (1 - np.abs(mesh.positions[:, 2, None].clip(middles[0], middles[-1]) - middles) / skeleton.lengths).clip(
        0
    )
    swell = (1 - np.abs(mesh.positions[:, 2] - 0.9) / 0.3).clip(0)[:, None] * mesh.positions * (0.5, 0.5, 0)
    skin = Skin.from_rows(np.tile(np.arange(len(skeleton)), (len(weights), 1)), weights)
    return replace(mesh, name=name, skin=skin, shape_keys=(ShapeKey("Swell", None, None).with_dense(swell),))


def swaying(skeleton, name="Sway", frames=25, seed=0, reach=0.6):
    random, times = np.random.default_rng(seed), np.arange(frames)[:, None, None]
    rates, phases = random.uniform(0.05, 0.3, (2, len(skeleton), 3))
    clip = Clip.still(name, np.arange(frames) + 1.0, len(skeleton))
    clip.translations[:, :1] = 0.2 * np.sin(times * 0.1 + [0, 1, 2])
    return replace(clip, rotations=rotations.from_vector(reach * np.sin(times * rates + 20 * phases)))


def picture(name="Picture", size=(32, 32), alpha=False, seed=0, srgb=True):
    v, u = np.mgrid[: size[1], : size[0]] / max(size)
    rates = np.random.default_rng(seed).uniform(2, 7, 4)
    pixels = np.dstack([128 + 120 * np.sin(rate * (u + index * v)) for index, rate in enumerate(rates)])
    pixels[..., 3] = pixels[..., 3] if alpha else 255
    return Image(name, encode_png(pixels.astype(np.uint8)), "image/png", size, srgb)


def worm(bones=3, frames=25, **shape):
    """A textured tube that sways and swells."""
    skeleton = chain(bones)
    clip = swaying(skeleton, frames=frames)
    clip = replace(clip, shapes=(ShapeTrack("Tube", "Swell", np.sin(np.linspace(0, np.pi, frames))),))
    materials = (Material("Paint", maps={"colour": Map(0)}),)
    return Avatar("Worm", skeleton, (tube(skeleton, **shape),), materials, (picture(),), (clip,))


def everything(**shape):
    """It uses every stream and every mode of them: odd topology, layers, mixed keys, long and stepped clips."""
    skeleton = chain(6)
    skeleton = replace(skeleton, names=("root", "a.b[0]", 'q"<&>', "腕", "Bone4", "Bone5"))
    body = tube(skeleton, **shape)
    random, count = np.random.default_rng(1), len(body.positions)
    weights = random.random((count, 6)) * (body.positions[:, 2:] > 1.2) + np.eye(6)[body.skin.bones[:, 0]]
    swell = body.shape_keys[0]
    left = swell.with_dense(swell.dense(count) * (body.positions[:, :1] > 0.01))
    right = swell.with_dense(swell.dense(count) * (body.positions[:, :1] < -0.01))
    shade = (body.positions[body.corners] * 0.3 + 0.4).clip(0, 1)
    body = replace(
        body,
        skin=Skin.from_rows(np.tile(np.arange(6), (count, 1)), weights),
        uv_maps=body.uv_maps | {"Same": body.uv_maps["UVMap"], "Flat": np.full((len(shade), 2), 0.5)},
        colours={"Shade": np.column_stack([shade, np.ones(len(shade))])},
        shape_keys=(swell, replace(left, name="Left", value=0.25), replace(right, name="Right", muted=True)),
    )
    corners = [(0.3 + 0.1 * np.cos(turn), 0.1 * np.sin(turn), 1) for turn in np.arange(6) * np.pi / 3]
    points = [*corners, (0.5, 0, 1.2), (0.5, 0, 0.8), (0.6, 0, 1), (0.6, 0.1, 1), (0.6, 0.2, 1)]
    odd = mesh_of(points, [range(6), (1, 0, 6), (1, 0, 7)], "Odd", loose_edges=np.array([[8, 9]]))
    cut = replace(tube(skeleton, "Cut", 0.05, 5, 4, 1).triangulated(), shape_keys=())
    long = swaying(skeleton, "Long", 400)
    short = swaying(skeleton, "Stepped", 9, seed=1)
    short.scales[4:, 3], short.stepped[3] = 0.5, True
    short = replace(
        short,
        frames=np.array([-2, 0, 0.5, 1, 4, 5, 6, 7, 9.25]),
        shapes=(ShapeTrack("Tube", "Swell", np.linspace(0, 1, 9), face_action="Face"),),
        face_actions=(FaceAction("Face", -2, 9.25),),
    )
    loop = swaying(skeleton, "Loop", 12, seed=2).take(np.arange(13) % 12)
    materials = (
        Material("Paint", vertex_colour="", maps={"colour": Map(0, scale=(2.0, 1.0)), "roughness": Map(1, "g")}),
        Material("Glass", alpha=0.5, alpha_mode="blend", unlit=True, maps={"alpha": Map(0, "a")}),
    )
    images = (picture(size=(8, 8), alpha=True), picture("Rough", (4, 4), srgb=False))
    clips = (long, short, replace(loop, frames=np.arange(13.0)))
    return Avatar(
        "Everything", skeleton, (body, odd, cut), materials, images, clips, 30.0, (Credits({"author": "Avaport"}),)
    )


def packed(avatar, tolerance=1.0):
    return avatar_file.pack(avatar, tolerance).write()


def unpacked(data):
    return avatar_file.unpack(data, "test.mp4").avatar


def collada_files(avatar, stem="a"):
    """The document, and its images by name."""
    names = {index: f"{stem}_{index}.png" for index in collada_writing.carried_images(avatar)}
    images = {name: avatar.images[index].data for index, name in names.items()}
    return collada_writing.encode(avatar, names, Report()), images
