"""Hair: a cap over the scalp, and on it curls, or locks that `combing` grows, with a tail or a bun.

Lengths are metres, and the values are matters of taste. A pair that ends in `_FADE` says where an effect is absent, and
where it is full. A `_PROFILE` has places from 0 at the root to 1 at the tip, and then the values there.
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.cutting import cut
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...humanoid.template.base import Shape
from ...humanoid.template.skull import RADIUS_M, Skull, hairline_elevation
from ...model.joining import concatenate
from ...model.material import Image
from ...model.mesh import Mesh, Skin
from ..sample.solids import ball
from .combing import OVER_SKULL_M, RINGS, Style, grown_locks
from .painting import PHASE_RANGE, noise, opaque_image

STYLES = {
    "short": Style(length=0.085, lowest=-0.075, volume=0.016, parting=0.04),
    "cropped": Style(),
    "curls": Style(curls=0.034),
    "bob": Style(length=0.34, lowest=-0.125, volume=0.016, parting=0.0, has_fringe=True),
    "shoulder-length": Style(length=0.4, lowest=-0.17, volume=0.014),
    "long": Style(length=0.6, lowest=-0.34, volume=0.014, parting=0.004),
    "ponytail": Style(length=0.3, volume=0.006, tie=(0, 1, 0.35), tail=0.3),
    "bun": Style(length=0.3, volume=0.006, tie=(0, 0.75, 0.8)),
}

_X, _Y, _Z = np.eye(3)
_CROWN_DIRECTION = (0, 0.35, 1)  # where the strands of untied hair meet
_INSIDE_HEAD_M = 0.06  # skin that is nearer to the middle of the skull is that of the mouth
_CAP_INSET_M = 0.002  # from the hairline
_CAP_RIM_LIFT_M = 0.0006
_CAP_LIFT_M = 0.003
_CAP_LIFT_FADE = (_CAP_INSET_M, 0.03)  # inside the hairline
_CAP_U_PER_RADIAN = 1.6
_CAP_V = 0.3

_LOCK_ROOTS = 380  # over a whole ball, of which the scalp is a part
_CURL_ROOTS = 700
_ROOT_INSET_M = 0.003  # from the hairline
_LOWEST_ROOT_SINE = -0.8  # of its elevation
_HAIRLINE_ROOT_DEGREES = np.linspace(-60, 60, 22)  # round from the front
_HAIRLINE_ROOT_INSET_DEGREES = 2
_PARTING_ROOT_DEGREES = np.linspace(32, 125, 14)  # up from the front
_PARTING_RADIUS_M = 0.095
_PARTING_HALF_GAP_M = 0.001

_SHORT_LOCK_HALF_WIDTH_M = 0.013
_LONG_LOCK_HALF_WIDTH_M = 0.017
_LOCK_WIDTH_PROFILE = (0, 0.15, 0.7, 0.9, 1), (0.55, 1, 1, 0.6, 0.05)
_LOCK_WIDTH_RANGE = (0.8, 1.2)
_RIDGE_HEIGHT = 0.25  # of the half width
_HANGING_SQUASH = (1, 1, 0.15)  # below the middle of the skull, locks face sideways and not down
_BODY_NORMAL_WEIGHT = 0.25
_EDGE_NORMAL_TILT = 0.35
_LOCK_U_PER_HALF = 0.12
_LOCK_V_MARGIN = 0.02

_CURLS_FADE = (-0.008, 0.03)  # inside the hairline
_CURLS_AT_SIDES = 0.75  # of their thickness on top
_CURL_UNEVENNESS_M = 0.002
_CURL_UNEVENNESS_WAVELENGTH_M = 0.03
_CURL_RADIUS_M = 0.006
_CURL_RADIUS_PER_THICKNESS = 0.2
_CURL_SIDES = 6
_CURL_OUTWARD_SHADING = 1.2  # against its own normals, so that the curls look like one mass

_BUN_RADII_M = (0.043, 0.043, 0.036)
_BUN_STANDOFF_M = 0.03
_BUN_UV_SHEAR = np.array([[3, 0], [1.5, 0.9]])  # it winds the strands round
_TAIL_LOCKS = 14
_TAIL_LOCK_HALF_WIDTH_M = 0.011
_TAIL_STANDOFF_M = 0.06
_TAIL_STANDOFF_POWER = 5  # it leaves the head at once, and falls later
_TAIL_FALL_POWER = 1.7
_TAIL_RADIUS_PROFILE = (0, 0.1, 0.4, 1), (0.012, 0.011, 0.027, 0.008)
_TAIL_NORMAL_WEIGHT = 40  # its locks face away from the tail's own middle, and not from the knot

_CHEST_WEIGHT = 0.85  # of hair that lies on the back
_CHEST_WEIGHT_FADE = (0.1, 0.24)  # below the middle of a usual skull

_TEXTURE_HEIGHT = 128
_TEXTURE_WIDTH = 256
_STRAND_COUNTS = (3, 7, 13, 23, 37, 59)  # across the texture; primes, so that no pattern repeats within it
_STRAND_WAVINESS_RADIANS = 3  # along it
_STRAND_CONTRAST = 0.035
_STRAND_SHEEN = 0.006  # added, so that strands show in black hair too
_SHADE_PROFILE = (0, 0.3, 1), (0.8, 1, 1.08)


def hair(shape: Shape, name: str, body: Surface) -> Mesh:
    """In the style of that name. `body` is what it must not enter."""
    style = STYLES[name]
    skull = Skull.of(shape)
    scalp = _scalp(shape, skull)
    axis = unit(np.array(style.tie or _CROWN_DIRECTION))
    roots = _even_roots(scalp, skull, _CURL_ROOTS if style.curls else _LOCK_ROOTS)

    parts = [_cap(scalp, skull, axis, style.curls)]
    if style.curls:
        parts += _curls(roots, skull, style.curls)
    if style.length:
        roots = np.vstack([roots, _roots_along_hairline(scalp, skull)])
        if not style.tie:
            roots = np.vstack([roots, _roots_along_parting(scalp, skull, style.parting)])
        lines, normals = grown_locks(roots, style, skull, body)
        half_width = _LONG_LOCK_HALF_WIDTH_M if style.is_long else _SHORT_LOCK_HALF_WIDTH_M
        parts.append(_lock_mesh(lines, normals, skull.middle, half_width * skull.size))
    if style.tie:
        (knot,) = _nearest_on(scalp, skull.middle[None] + OVER_SKULL_M * axis)
        parts.append(_tail(knot, axis, style.tail) if style.tail else _bun(knot, axis))

    mesh = concatenate(parts)
    return replace(
        mesh,
        name="Hair",
        skin=_skin(shape, skull, mesh.positions),
        slots=(0,),
        face_slots=np.zeros_like(mesh.face_slots),
        uv_maps={"UVMap": mesh.uv_maps["0"]},
    )


def hair_image(colour: Array) -> Image:
    """Strands along v, in an sRGB colour. It tiles along u."""
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:_TEXTURE_HEIGHT, :_TEXTURE_WIDTH]
    u = columns / _TEXTURE_WIDTH
    v = rows / _TEXTURE_HEIGHT
    strands = np.zeros_like(u)
    for count in _STRAND_COUNTS:
        waviness = np.sin(_STRAND_WAVINESS_RADIANS * v + count)
        strands += np.sin(2 * np.pi * count * u + random.uniform(*PHASE_RANGE) + waviness)
    shades = (1 + _STRAND_CONTRAST * strands) * np.interp(v, *_SHADE_PROFILE)
    return opaque_image("Hair", colour * shades[..., None] + _STRAND_SHEEN * strands[..., None])


def _scalp(shape: Shape, skull: Skull) -> Surface:
    """The skin inside the hairline."""
    is_above_neck = shape.points[:, 2] > shape.joints["neck"][2]
    is_outer_skin = length(shape.points - skull.middle) > _INSIDE_HEAD_M * skull.size
    inside = np.where(is_above_neck, skull.inside_hairline(shape.points), -1)
    field = np.where(is_outer_skin, inside - _CAP_INSET_M, -1)
    return Surface(*cut(shape.points, shape.body.triangles, field))


def _cap(scalp: Surface, skull: Skull, axis: Array, curls: float) -> Mesh:
    """The scalp, lifted off the skin. Its strands run towards the (3,) `axis`."""
    outwards = unit(scalp.points - skull.middle)
    thickness = _CAP_LIFT_M + curls * _curl_share(outwards)
    lift = fade(skull.inside_hairline(scalp.points), *_CAP_LIFT_FADE) * thickness
    points = scalp.points + (_CAP_RIM_LIFT_M + lift[:, None]) * outwards
    around = np.arctan2(outwards[:, 0], outwards @ np.cross(axis, _X))
    uvs = np.column_stack([np.abs(around) * _CAP_U_PER_RADIAN, np.full(len(points), _CAP_V)])
    return Mesh.smooth("", points, scalp.triangles, uv_maps={"": uvs[scalp.triangles.ravel()]})


def _skin(shape: Shape, skull: Skull, points: Array) -> Skin:
    """What hangs low follows the chest more than the head."""
    none, full = (skull.middle[2] - depth * skull.size for depth in _CHEST_WEIGHT_FADE)
    on_chest = _CHEST_WEIGHT * fade(points[:, 2], none, full)
    bones = [shape.skeleton.names.index(role) for role in ("head", "upperChest")]
    return Skin.from_rows(np.tile(bones, (len(points), 1)), np.column_stack([1 - on_chest, on_chest]))


def _nearest_on(scalp: Surface, points: Array) -> Array:
    return scalp.at(scalp.nearest(points))


def _even_roots(scalp: Surface, skull: Skull, count: int) -> Array:
    """(N, 3) those of `count` points on a Fibonacci sphere that fall on the scalp."""
    heights = np.linspace(1, -1, count)
    azimuths = np.arange(count) * np.pi * (3 - np.sqrt(5))  # the golden angle
    radii = np.sqrt(1 - heights**2)
    directions = np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths), heights])
    roots = _nearest_on(scalp, skull.middle + OVER_SKULL_M * skull.size * directions)
    is_inside = skull.inside_hairline(roots) > _ROOT_INSET_M
    is_high_enough = unit(roots - skull.middle)[:, 2] > _LOWEST_ROOT_SINE
    return roots[is_inside & is_high_enough]


def _roots_along_hairline(scalp: Surface, skull: Skull) -> Array:
    """(N, 3) over the face, where a gap between locks would show."""
    azimuths = np.radians(_HAIRLINE_ROOT_DEGREES)
    elevations = np.radians(hairline_elevation(_HAIRLINE_ROOT_DEGREES) + _HAIRLINE_ROOT_INSET_DEGREES)
    radii = np.cos(elevations)
    directions = np.column_stack([np.sin(azimuths) * radii, -np.cos(azimuths) * radii, np.sin(elevations)])
    return _nearest_on(scalp, skull.middle + RADIUS_M * skull.size * directions)


def _roots_along_parting(scalp: Surface, skull: Skull, parting: float) -> Array:
    """(N, 3) in pairs, one on each side of it."""
    angles = np.radians(_PARTING_ROOT_DEGREES).repeat(2)
    x = parting + np.tile([-_PARTING_HALF_GAP_M, _PARTING_HALF_GAP_M], len(_PARTING_ROOT_DEGREES))
    arc = np.column_stack([x, -_PARTING_RADIUS_M * np.cos(angles), _PARTING_RADIUS_M * np.sin(angles)])
    roots = _nearest_on(scalp, skull.middle + arc)
    return np.column_stack([x, roots[:, 1:]])


def _lock_mesh(lines: Array, normals: Array, middle: Array, half_width: float) -> Mesh:
    """Ridges that end in a point, along (L, R, 3) lines with the normals of what lies under them.

    They face mostly away from the (3,) `middle`, so that they are shaded much as one surface.
    """
    count, rings, _ = lines.shape
    random = np.random.default_rng(1)
    along = np.linspace(0, 1, rings)
    from_middle = (lines - middle) * np.where(lines[..., 2:] < middle[2], _HANGING_SQUASH, 1)
    outwards = unit(unit(from_middle) + _BODY_NORMAL_WEIGHT * normals)
    across = unit(np.cross(np.gradient(lines, axis=1), outwards))

    profile = half_width * np.interp(along, *_LOCK_WIDTH_PROFILE)
    widths = (profile * random.uniform(*_LOCK_WIDTH_RANGE, (count, 1)))[..., None]
    ridges = lines + _RIDGE_HEIGHT * widths * outwards
    points = np.stack([lines - widths * across, ridges, lines + widths * across], axis=2)
    tilt = _EDGE_NORMAL_TILT * across
    shading = unit(np.stack([outwards - tilt, outwards, outwards + tilt], axis=2))
    u = random.random((count, 1, 1)) + _LOCK_U_PER_HALF * np.arange(3)
    v = _LOCK_V_MARGIN + (1 - 2 * _LOCK_V_MARGIN) * along[:, None]
    uvs = np.stack(np.broadcast_arrays(u, v), axis=-1)

    grid = np.arange(count * rings * 3).reshape(count, rings, 3)
    quads = np.stack([grid[:, :-1, :-1], grid[:, :-1, 1:], grid[:, 1:, 1:], grid[:, 1:, :-1]], axis=-1).reshape(-1, 4)
    return Mesh.smooth(
        "",
        points.reshape(-1, 3),
        quads,
        normals=shading.reshape(-1, 3)[quads.ravel()],
        uv_maps={"": uvs.reshape(-1, 2)[quads.ravel()]},
    )


def _curl_share(outwards: Array) -> Array:
    """(N,) of the curls' full thickness, in (N, 3) directions from the middle of the skull."""
    return _CURLS_AT_SIDES + (1 - _CURLS_AT_SIDES) * outwards[:, 2]


def _curls(roots: Array, skull: Skull, thickness: float) -> list[Mesh]:
    """A small ball over each of (N, 3) roots."""
    outwards = unit(roots - skull.middle)
    heights = thickness * fade(skull.inside_hairline(roots), *_CURLS_FADE)
    lifts = heights * _curl_share(outwards) + _CURL_UNEVENNESS_M * noise(roots, _CURL_UNEVENNESS_WAVELENGTH_M)
    centres = roots + outwards * lifts[:, None]
    radii = _CURL_RADIUS_M + _CURL_RADIUS_PER_THICKNESS * heights
    curl = ball((0, 0, 0), (1, 1, 1), material=0, sides=_CURL_SIDES)
    curls = []
    for centre, radius, direction in zip(centres, radii, outwards, strict=True):
        normals = unit(curl.normals + _CURL_OUTWARD_SHADING * direction)
        curls.append(replace(curl, positions=centre + curl.positions * radius, normals=normals))
    return curls


def _bun(knot: Array, axis: Array) -> Mesh:
    bun = ball((0, 0, 0), _BUN_RADII_M, material=0)
    turn = np.column_stack([_X, np.cross(axis, _X), axis])
    return replace(
        bun,
        positions=knot + _BUN_STANDOFF_M * axis + bun.positions @ turn.T,
        normals=bun.normals @ turn.T,
        uv_maps={"": bun.uv_maps["UVMap"] @ _BUN_UV_SHEAR},
    )


def _tail(knot: Array, axis: Array, tail_length: float) -> Mesh:
    """A ring of locks round a line that leaves the (3,) knot along the (3,) axis, and falls."""
    along = np.linspace(0, 1, RINGS)[:, None]
    standoff = _TAIL_STANDOFF_M * axis * (1 - (1 - along) ** _TAIL_STANDOFF_POWER)
    fall = tail_length * _Z * along**_TAIL_FALL_POWER
    middle_line = knot + standoff - fall
    angles = np.arange(_TAIL_LOCKS)[:, None, None] * 2 * np.pi / _TAIL_LOCKS
    outwards = np.cos(angles) * _X + np.sin(angles) * unit(np.cross(_X, np.gradient(middle_line, axis=0)))
    lines = middle_line + outwards * np.interp(along, *_TAIL_RADIUS_PROFILE)
    return _lock_mesh(lines, _TAIL_NORMAL_WEIGHT * outwards, knot, _TAIL_LOCK_HALF_WIDTH_M)
