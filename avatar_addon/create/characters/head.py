"""The skin's texture, and the eyes, lashes, teeth and tongue."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array, dot, length
from ...geometry.signals import fade
from ...geometry.smoothing import blurred, neighbours_of
from ...humanoid.roles import SIDES
from ...model.joining import concatenate
from ...model.material import Image, to_bytes
from ...model.mesh import Mesh, Skin
from ..sample.solids import ball
from .base import Shape, mask, quads_of
from .hair import scalp
from .painting import Canvas, image_of, ripples

_FLUSH, _LIPS = np.array([1.0, 0.76, 0.76]), np.array([0.9, 0.6, 0.63])


def skin_image(shape: Shape, skin: Array, hair: Array, looks: Mapping[str, float], side: int) -> Image:
    """`looks` has the painted sliders, and "Scalp" for whether it has hair."""
    body = shape.mesh("", "body")
    canvas, eye = Canvas(body, side, skin), shape.joints["leftEye"]
    normals = shape.body.vertex_normals
    hollows = dot(
        blurred(body.positions, neighbours_of(body.polygons.edges, len(normals)), 6) - body.positions, normals
    )
    canvas.paint(canvas.at(0.3 * fade(hollows, 0.0002, 0.0025)), skin * (0.72, 0.55, 0.5))
    canvas.paint(0.4 * canvas.under(mask("ears")), skin * _FLUSH)
    canvas.paint(0.55 * canvas.under(mask("fingernails")), (0.93, 0.76, 0.72))
    on_lips, in_mouth = canvas.under(mask("lips")), canvas.under(mask("inside-mouth"))
    canvas.paint(on_lips * (0.35 + 0.6 * looks["LipPinkness"]), skin * _LIPS + 0.02)
    canvas.paint(in_mouth, (0.42, 0.16, 0.17))
    rows = np.flatnonzero(canvas.points[:, 2] > shape.joints["neck"][2] - 0.02)
    points = canvas.points[rows]
    local = (np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - eye).astype(np.float32) * (0.03 / eye[0])
    (x, y, z), in_front = local.T, fade(local[:, 1], 0.05, 0.02)
    cheeks = np.exp(-((length(local - (0.012, -0.008, -0.035)) / 0.024) ** 2))
    nose = np.exp(-((length(local - (-0.03, -0.038, -0.036)) / 0.014) ** 2))
    canvas.paint((0.15 + 0.55 * looks["RosyComplexion"]) * np.maximum(cheeks, 0.7 * nose), skin * _FLUSH, rows)
    canvas.paint(
        0.28 * fade(length(local * (0.8, 0.6, 1.1) - (0, -0.006, 0.004)), 0.019, 0.006), skin * (0.7, 0.58, 0.58), rows
    )
    freckles = fade(ripples(points, 0.006, 3), 0.75, 1.05) * fade(np.maximum(cheeks, nose), 0.1, 0.5)
    canvas.paint(0.6 * looks["Freckles"] * freckles, skin * (0.72, 0.55, 0.42), rows)
    canvas.paint(_brows(x, z, looks["EyebrowSize"]) * in_front, np.minimum(0.72 * hair, 0.55 * skin), rows)
    lips = on_lips[rows] + in_mouth[rows]
    beard = fade(z + np.interp(x, (-0.03, -0.008, 0.02, 0.04), (0.049, 0.053, 0.047, 0.02)), 0.003, -0.008)
    beard *= fade(z - 0.75 * y.clip(0), -0.142, -0.12) * fade(y, 0.075, 0.055) * (1 - lips).clip(0)
    grain = 0.85 + 0.2 * ripples(points, 0.003, 5)
    canvas.paint((beard * grain * looks["FacialHairThickness"]).clip(0, 0.92), 0.8 * hair, rows)
    canvas.paint(
        looks["Scalp"] * fade(scalp(shape, points) + 0.002 * ripples(points, 0.004), -0.007, 0.004), 0.75 * hair, rows
    )
    return canvas.image("Skin")


def _brows(x: Array, z: Array, size: float) -> Array:
    """From the middle of the eye."""
    along = (x + 0.019) / 0.048
    middle = 0.0165 + 0.0065 * np.sin(np.pi * along.clip(0, 1) ** 1.35) - 0.002 * along
    half = (0.0018 + 0.003 * size) * np.interp(along, (0, 0.15, 0.6, 1), (0.8, 1, 0.8, 0.15))
    hairs = 0.86 + 0.14 * np.sin((x - (z - middle) * (0.5 + 2.5 * along)) * 4200)
    return fade(np.abs(z - middle) / half, 1.25, 0.6) * fade(along, -0.06, 0.14) * fade(along, 1.04, 0.9) * hairs


def eyes(shape: Shape, slot: int) -> Mesh:
    parts = []
    for side in SIDES:
        centre, helper = shape.joints[side + "Eye"], shape.points[quads_of(f"helper-{side[0]}-eye")[0]]
        radius = float(np.ptp(helper[..., 0])) / 2 * 1.02
        mesh = ball(tuple(centre), (radius,) * 3, slot, 20, axis=1)
        local = (mesh.positions - centre)[mesh.corners] / radius
        flat = np.where(
            local[:, 1:2] < 0, local[:, ::2], local[:, ::2] / length(local[:, ::2]).clip(1e-9)[:, None] + 1e-9
        )
        flat[length(flat) < 1e-6] = np.where(local[length(flat) < 1e-6, 1:2] < 0, 0, 0.7)
        bones = np.full((len(mesh.positions), 1), shape.skeleton.names.index(side + "Eye"))
        parts.append(replace(mesh, uv_maps={"UVMap": 0.5 + 0.49 * flat}, skin=Skin(bones, np.ones(bones.shape))))
    both = concatenate(parts)
    return replace(
        both, name="Eyes", uv_maps={"UVMap": both.uv_maps["0"]}, slots=(slot,), face_slots=0 * both.face_slots
    )


def eye_image(iris: Array) -> Image:
    v, u = (np.mgrid[:256, :256] - 127.5) / 125
    radius, turn = np.hypot(u, v)[..., None], np.arctan2(v, u)[..., None]
    fibres = 1 + 0.1 * np.sin(31 * turn + 3 * np.sin(7 * turn)) + 0.07 * np.sin(53 * turn)
    colours = iris * fibres * np.interp(radius, (0.15, 0.24, 0.36, 0.44), (0.8, 1.15, 1, 0.35))
    white = (0.93, 0.91, 0.89) + fade(radius, 0.65, 1) * (-0.07, -0.18, -0.18)
    colours = (colours + fade(radius, 0.425, 0.46) * (white - colours)) * (0.03 + 0.97 * fade(radius, 0.15, 0.18))
    colours *= 1 - 0.3 * fade(v, 0.1, 0.45)[..., None]  # the lid's shadow
    return image_of("Eyes", to_bytes(np.dstack([colours, np.ones_like(radius)])))


def with_short_lashes(shape: Shape, share: float) -> Array:
    """(V, 3) its points, with the upper lashes drawn towards the lids."""
    points, lashes = shape.points.copy(), np.unique(quads_of("helper-l-eyelashes-2", "helper-r-eyelashes-2")[0])
    roots = shape.body.at(shape.body.nearest(points[lashes]))
    rim = lashes[length(points[lashes] - roots) < np.percentile(length(points[lashes] - roots), 30)]
    nearest = points[rim[length((points[lashes, None] - points[rim]) * (2, 1, 1)).argmin(axis=1)]]
    points[lashes] = nearest + share * (points[lashes] - nearest)
    return points


def without_ears(shape: Shape) -> Mesh:
    """The body with its ears smoothed into a swelling, for hair to fall over."""
    body, (quads, uvs) = shape.mesh("", "body"), quads_of("body")
    on_ear = np.bincount(quads.ravel(), raster.sample(mask("ears"), uvs.reshape(-1, 2)), len(shape.points)) > 0
    points = blurred(shape.points, neighbours_of(body.polygons.edges, len(on_ear)), 120, on_ear)
    tips = [
        shape.points[quads[..., 0][on_ear[quads[..., 0]] & (sign * shape.points[quads[..., 0], 0] > 0)]]
        for sign in (1, -1)
    ]
    for sign, ear in zip((1, -1), tips, strict=True):
        points[:, 0] += sign * 0.011 * fade(length(points - ear.mean(axis=0)), 0.075, 0.02)
    return replace(body, positions=points)
