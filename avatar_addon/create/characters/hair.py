"""Hair: a cap over the scalp, and locks that grow from it, are combed, fall, and keep clear of the body."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.cutting import cut
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...model.joining import concatenate
from ...model.material import Image, to_bytes
from ...model.mesh import Mesh, Skin
from ..sample.solids import ball
from .base import Shape, quads_of
from .painting import image_of, ripples

_X, _Y, _Z = np.eye(3)
_HAIRLINE = (0, 25, 45, 60, 72, 82, 98, 115, 150, 180), (27, 27, 21, 4, -15, -2, -2, -24, -47, -50)
"""Degrees round from the front, and degrees above the middle of the skull."""
_RINGS = 13


@dataclass(frozen=True)
class Style:
    reach: float = 0.0
    """How long the locks are at most, in metres."""
    lowest: float = -1.0
    """Where they are cut, from the middle of the skull."""
    volume: float = 0.012
    parting: float = 0.022
    has_fringe: bool = False
    tie: tuple[float, float, float] | None = None
    """The direction of the place to which they are drawn."""
    tail: float = 0.0
    curls: float = 0.0


STYLES = {
    "short": Style(0.085, -0.075, 0.016, 0.04),
    "cropped": Style(),
    "curls": Style(curls=0.034),
    "bob": Style(0.34, -0.125, 0.016, 0.0, has_fringe=True),
    "shoulder-length": Style(0.4, -0.17, 0.014),
    "long": Style(0.6, -0.34, 0.014, 0.004),
    "ponytail": Style(0.3, volume=0.006, tie=(0, 1, 0.35), tail=0.3),
    "bun": Style(0.3, volume=0.006, tie=(0, 0.75, 0.8)),
}


def _skull(shape: Shape) -> tuple[Array, float]:
    """Its middle, and its size against the usual one."""
    eye, top = shape.joints["leftEye"], shape.points[quads_of("body")[0], 2].max()
    size = (top - eye[2]) / 0.115
    return np.array([0, eye[1] + 0.068 * size, eye[2] + 0.02 * size]), float(size)


def scalp(shape: Shape, points: Array) -> Array:
    """(N,) about how many metres inside the hairline."""
    x, y, z = (points - _skull(shape)[0]).T
    line = np.interp(np.degrees(np.arctan2(np.abs(x), -y)), *_HAIRLINE)
    return 0.09 * (np.arctan2(z, np.hypot(x, y)) - np.radians(line))


def hair(shape: Shape, name: str, body: Surface, slot: int) -> Mesh:
    """`body` is what it must not enter."""
    style, (middle, size) = STYLES[name], _skull(shape)
    on_head = np.where(shape.points[:, 2] > shape.joints["neck"][2], scalp(shape, shape.points), -1)
    points, triangles = cut(
        shape.points, shape.body.triangles, np.where(length(shape.points - middle) > 0.06 * size, on_head - 0.002, -1)
    )
    skull, outwards = Surface(points, triangles), unit(points - middle)
    lift = fade(scalp(shape, points), 0.002, 0.03) * (0.003 + style.curls * (0.75 + 0.25 * outwards[:, 2]))
    axis = unit(np.array(style.tie or (0, 0.35, 1)))
    around = np.arctan2(outwards[:, 0], outwards @ np.cross(axis, _X))
    uvs = np.column_stack([np.abs(around) * 1.6, np.full(len(points), 0.3)])
    parts = [
        Mesh.smooth("", points + (0.0006 + lift[:, None]) * outwards, triangles, uv_maps={"": uvs[triangles.ravel()]})
    ]
    roots = skull.at(skull.nearest(middle + 0.1 * size * _spiral(700 if style.curls else 380)))
    roots = roots[(scalp(shape, roots) > 0.003) & (unit(roots - middle)[:, 2] > -0.8)]
    if style.curls:
        parts += _curls(roots, middle, style.curls * fade(scalp(shape, roots), -0.008, 0.03))
    if style.reach:
        roots = np.vstack(
            [
                roots,
                _along_hairline(skull, shape, middle),
                *([] if style.tie else [_along_parting(skull, middle, style)]),
            ]
        )
        parts.append(
            _locks(
                *_grown(roots, style, middle, size, body), middle, 0.013 * size if style.reach < 0.1 else 0.017 * size
            )
        )
    if style.tie:
        parts.append(_gathered(skull.at(skull.nearest(middle[None] + 0.1 * axis))[0], axis, style.tail))
    mesh = concatenate(parts)
    low = fade(mesh.positions[:, 2], middle[2] - 0.1 * size, middle[2] - 0.24 * size)
    bones = np.tile([shape.skeleton.names.index(role) for role in ("head", "upperChest")], (len(low), 1))
    skin = Skin.from_rows(bones, np.column_stack([1 - 0.85 * low, 0.85 * low]))
    return replace(
        mesh,
        name="Hair",
        skin=skin,
        slots=(slot,),
        face_slots=0 * mesh.face_slots,
        uv_maps={"UVMap": mesh.uv_maps["0"]},
    )


def hair_image(colour: Array) -> Image:
    random, (v, u) = np.random.default_rng(0), np.mgrid[:128, :256] / np.array([128, 256])[:, None, None]
    strands: Array = np.add.reduce(
        [
            np.sin(2 * np.pi * count * u + random.uniform(0, 7) + np.sin(3 * v + count))
            for count in (3, 7, 13, 23, 37, 59)
        ]
    )
    shades = (1 + 0.035 * strands) * np.interp(v, (0, 0.3, 1), (0.8, 1, 1.08))
    colours = colour * shades[..., None] + 0.006 * strands[..., None]
    return image_of("Hair", to_bytes(np.dstack([colours, np.ones_like(u)])))


def _spiral(count: int) -> Array:
    heights, turns = np.linspace(1, -1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - heights**2) * np.cos(turns), np.sqrt(1 - heights**2) * np.sin(turns), heights])


def _along_hairline(skull: Surface, shape: Shape, middle: Array) -> Array:
    degrees = np.linspace(-60, 60, 22)
    turns, rises = np.radians(degrees), np.radians(np.interp(np.abs(degrees), *_HAIRLINE) + 2)
    ways = np.column_stack([np.sin(turns) * np.cos(rises), -np.cos(turns) * np.cos(rises), np.sin(rises)])
    return skull.at(skull.nearest(middle + 0.09 * _skull(shape)[1] * ways))


def _along_parting(skull: Surface, middle: Array, style: Style) -> Array:
    turns = np.radians(np.linspace(32, 125, 14)).repeat(2)
    aside = style.parting + np.tile([-0.001, 0.001], 14)
    roots = skull.at(skull.nearest(middle + np.column_stack([aside, -0.095 * np.cos(turns), 0.095 * np.sin(turns)])))
    return np.column_stack([aside, roots[:, 1:]])


def _grown(roots: Array, style: Style, middle: Array, size: float, body: Surface) -> tuple[Array, Array]:
    """(N, R, 3) the middle lines of the locks, and the body's normals under them."""
    random, (x, y, z) = np.random.default_rng(0), unit(roots - middle).T
    side = np.where(roots[:, 0] > style.parting, 1.0, -1.0)
    is_fringe = style.has_fringe & (y < -0.45) & (np.abs(x) < 0.5)
    combed = np.column_stack(
        [side * fade(y, 0.9, 0.1), 0.25 + y.clip(0) + 0.5 * fade(np.abs(x), 0.5, 0.9) * (y < 0), -0.15 + 0 * x]
    )
    combed = np.where(is_fringe[:, None], np.column_stack([0.5 * x, -1 + 0 * x, -0.5 + 0 * x]), combed)
    heights = 0.003 + style.volume * (fade(z, -0.5, 0.9) * 0.7 + 0.45 * random.random(len(z)))
    reach = style.reach * size * (0.45 + 0.55 * fade(z, -0.1, 0.6) if style.reach < 0.1 else np.ones(len(z)))
    floors = (
        middle[2]
        + size * np.where(is_fringe, 0.008, style.lowest)
        + size * random.uniform(0, 0.012 + 0.05 * style.reach, len(z)) * np.where(is_fringe, 0.4, 1)
    )
    goal = middle + 0.1 * size * unit(np.array(style.tie or _Z))
    points, ways, line, count = roots, unit(combed + 0.08 * random.normal(size=roots.shape)), [], 48
    for step in range(count):
        spots = body.nearest(points)
        under, normals = body.at(spots), unit(spots.blend(body.triangles, body.vertex_normals))
        normals = np.where(
            points[:, 2:] > middle[2] - 0.05 * size, unit(unit(points - middle) + 0.3 * normals), normals
        )
        lacking = heights * fade(step * reach / count, -0.004, 0.03) - dot(points - under, normals)
        clings = fade(normals[:, 2], -0.25, 0.1) if not style.tie and style.reach > 0.1 else 1
        points = (
            points
            + normals
            * np.where(lacking > 0, np.minimum(lacking, 0.5 * reach / count + 0.002), lacking * clings)[:, None]
        )
        line.append(np.hstack([points, normals]))
        local = (points - middle) / size
        over_face = fade(local[:, 1], -0.015, -0.05) * fade(local[:, 2], 0.075, 0.03) * ~is_fringe
        behind = (1.3 * _Y * (local[:, 1:2] < 0.08) - 5 * local * _X) * fade(
            local[:, 2:], -0.08, -0.14
        )  # the shoulders
        pull = -_Z + over_face[:, None] * (1.6 * _Y + np.outer(side, _X)) + behind
        ways = (
            unit(goal - points)
            if style.tie
            else unit(ways + pull * (9 * reach / count)[:, None] * (1 + 2 * (style.reach > 0.1)))
        )
        ways = unit(ways - normals * np.minimum(dot(ways, normals), 0)[:, None])
        is_growing = length(goal - points) > 0.02 if style.tie else points[:, 2] > floors
        points = points + ways * (reach / count * is_growing)[:, None]
    lines = np.stack(line, axis=1)
    along = np.cumsum(length(np.diff(lines[..., :3], axis=1, prepend=lines[:, :1, :3])), axis=1)
    rings = _RINGS if style.reach > 0.1 else _RINGS // 2
    even = np.array(
        [
            [np.interp(np.linspace(0, 1, rings) ** 1.3 * own[-1], own, column) for column in each.T]
            for own, each in zip(along, lines, strict=True)
        ]
    )
    even = even.swapaxes(1, 2)[along[:, -1] > 0.012]
    even[:, 1:-1] += 0.12 * (even[:, :-2] + even[:, 2:] - 2 * even[:, 1:-1]) * (0, 0, 0, 1, 1, 1)
    return even[..., :3], unit(even[..., 3:])


def _locks(lines: Array, normals: Array, middle: Array, half_width: float) -> Mesh:
    """Each is a ridge that ends in a point. They are shaded much as one surface."""
    count, rings = lines.shape[:2]
    along, random = np.linspace(0, 1, rings), np.random.default_rng(1)
    outwards = unit(unit((lines - middle) * np.where(lines[..., 2:] < middle[2], (1, 1, 0.15), 1)) + 0.25 * normals)
    across = unit(np.cross(np.gradient(lines, axis=1), outwards))
    widths = (
        half_width
        * np.interp(along, (0, 0.15, 0.7, 0.9, 1), (0.55, 1, 1, 0.6, 0.05))
        * random.uniform(0.8, 1.2, (count, 1))
    )[..., None]
    points = np.stack([lines - widths * across, lines + 0.25 * widths * outwards, lines + widths * across], axis=2)
    shading = unit(np.stack([outwards - 0.35 * across, outwards, outwards + 0.35 * across], axis=2))
    uvs = np.stack(
        np.broadcast_arrays(random.random((count, 1, 1)) + 0.12 * np.arange(3), 0.02 + 0.96 * along[:, None]), axis=-1
    )
    numbers = np.arange(count * rings * 3).reshape(count, rings, 3)
    quads = np.stack(
        [numbers[:, :-1, :-1], numbers[:, :-1, 1:], numbers[:, 1:, 1:], numbers[:, 1:, :-1]], axis=-1
    ).reshape(-1, 4)
    layers = {"normals": shading.reshape(-1, 3)[quads.ravel()], "uv_maps": {"": uvs.reshape(-1, 2)[quads.ravel()]}}
    return Mesh.smooth("", points.reshape(-1, 3), quads, **layers)


def _curls(roots: Array, middle: Array, heights: Array) -> list[Mesh]:
    outwards = unit(roots - middle)
    centres = roots + outwards * (heights * (0.75 + 0.25 * outwards[:, 2]) + 0.002 * ripples(roots, 0.03))[:, None]
    curl, parts = ball((0, 0, 0), (1, 1, 1), 0, 6), []
    for centre, way, height in zip(centres, outwards, heights, strict=True):
        parts.append(
            replace(
                curl, positions=centre + curl.positions * (0.006 + 0.2 * height), normals=unit(curl.normals + 1.2 * way)
            )
        )
    return parts


def _gathered(knot: Array, axis: Array, tail: float) -> Mesh:
    """A tail that hangs from the knot, or with no length a bun."""
    if not tail:
        bun = ball((0, 0, 0), (0.043, 0.043, 0.036), 0, 16)
        turn = np.column_stack([_X, np.cross(axis, _X), axis])
        uvs = bun.uv_maps["UVMap"] @ np.array([[3, 0], [1.5, 0.9]])
        return replace(
            bun, positions=knot + 0.03 * axis + bun.positions @ turn.T, normals=bun.normals @ turn.T, uv_maps={"": uvs}
        )
    along = np.linspace(0, 1, _RINGS)[:, None]
    spine = knot + 0.06 * axis * (1 - (1 - along) ** 5) - tail * _Z * along**1.7
    turns = np.arange(14)[:, None, None] * 2 * np.pi / 14
    outwards = np.cos(turns) * _X + np.sin(turns) * unit(np.cross(_X, np.gradient(spine, axis=0)))
    lines = spine + outwards * np.interp(along, (0, 0.1, 0.4, 1), (0.012, 0.011, 0.027, 0.008))
    return _locks(lines, 40 * outwards, knot, 0.011)
