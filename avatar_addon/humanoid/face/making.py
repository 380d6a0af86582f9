"""Give a face the shape keys that it lacks for speaking and blinking: from its jaw bone, or from its geometry."""

from dataclasses import replace

import numpy as np

from ...core.names import free_name
from ...geometry import rotations
from ...geometry.arrays import Array, length, number_rows, spread_along, sum_by
from ...geometry.signals import fade
from ...model.avatar import Avatar
from ...model.joining import owners_of_vertices
from ...model.mesh import ShapeKey
from ..measuring import share_in
from ..recognition.recognise import Humanoid
from .features import Eye, Head, Lips
from .mixes import Mix, key_of, mixes_of

_JAW_RADIANS = np.radians(14)


def with_working_face(humanoid: Humanoid) -> tuple[Avatar, dict[str, str]]:
    """Also each key that was made, with what it was made from."""
    avatar, mixes = humanoid.avatar, mixes_of(humanoid.avatar)
    has_jaw = "jaw" in humanoid.roles
    head = Head.of(humanoid) or (Head(humanoid) if has_jaw and avatar.triangle_count else None)
    if not head or mixes.keys() >= {"aa", "PP", "blink"}:
        return avatar, {}
    made: dict[str, tuple[Array, str]] = {}
    lips = _lips_of_key(head, mixes["aa"]) if "aa" in mixes else head.lips
    if "aa" not in mixes:
        jaw = share_in(head.mesh, humanoid.region("jaw"))
        if jaw.any():
            hinge = avatar.skeleton.heads[humanoid.roles["jaw"]] @ humanoid.axes
            made["jawOpen"] = _turned(head.points, hinge, _JAW_RADIANS) * jaw[:, None], "the jaw bone"
        elif lips:
            made["jawOpen"] = _dropped_jaw(head, lips), "the shape of the lips"
    for name, offsets in _lip_shapes(head, lips).items() if lips else ():
        if "aa" not in mixes or (name == "mouthPress" and "PP" not in mixes):
            made[name] = offsets, "the shape of the lips"
    for side, eye in zip(("Left", "Right"), head.eyes if "blink" not in mixes else (), strict=False):
        made["eyeBlink" + side] = _closed(head, eye), "the shape of the eyes"
    owners, meshes, sources = owners_of_vertices(avatar.meshes), list(avatar.meshes), {}
    for wanted, (offsets, source) in made.items():
        name = free_name(wanted, avatar.shape_key_names) if _is_used(avatar, wanted) else wanted
        offsets = np.where(length(offsets)[:, None] > 0.02 * avatar.mm, offsets @ humanoid.axes.T, 0)
        for index, mesh in enumerate(meshes):
            if len((key := ShapeKey.of(name, offsets[owners == index])).vertices):
                meshes[index] = replace(mesh, shape_keys=(*(k for k in mesh.shape_keys if k.name != name), key))
                sources[name] = source
    return replace(avatar, meshes=tuple(meshes)), sources


def _is_used(avatar: Avatar, name: str) -> bool:
    return any(key.name == name and key.offsets.any() for mesh in avatar.meshes for key in mesh.shape_keys)


def _turned(points: Array, hinge: Array, angles: Array | float) -> Array:
    """(N, 3) the offsets of a turn that takes what is before the hinge downwards."""
    turns = rotations.to_matrix(rotations.from_vector(np.multiply.outer(angles, (1.0, 0, 0))))
    return np.einsum("...ij,...j->...i", turns - np.eye(3), points - hinge)


def _lips_of_key(head: Head, opening: Mix) -> Lips | None:
    """They are about where the key moves the face most."""
    reach = np.concatenate(
        [length(key_of(m, opening, "").dense(len(m.positions))) for m in head.humanoid.avatar.meshes]
    )
    points = head.points[reach > 0.5 * reach.max()]
    middle = np.array([head.middle, points[:, 1].min(), np.percentile(points[:, 2], 85)])
    half = float(np.clip(np.ptp(points[:, 0]) / 2, 0.04 * head.height, 0.12 * head.height))
    return Lips(middle + np.outer([-half, 0, half], (1, 0, 0)))


def _dropped_jaw(head: Head, lips: Lips) -> Array:
    points, reach = head.points, lips.reach
    aside, back = np.abs(points[:, 0] - lips.middle[0]) / reach, (points[:, 1] - lips.middle[1]) / reach
    under = (np.interp(points[:, 0], lips.line[:, 0], lips.line[:, 2]) - points[:, 2]) / reach
    is_lower, is_loose = _is_lower(head, under, (aside < 1.6) & (back < 3.5) & (np.abs(under) < 1.5), reach)
    blur = 0.3 + 0.7 * (aside - 1).clip(0)
    parted = np.maximum(fade(aside, 1.1, 0.4), is_loose)
    weights = parted * is_lower + (1 - parted) * fade(under / blur, -1, 1)
    weights *= np.maximum(fade(back, 4.2, 1.8) * fade(under, 4, 2.4), is_loose) * fade(head.share, 0, 0.7)
    skin = np.bincount(head.pieces, (aside < 1.6) & (back < 2) & (np.abs(under) < 2))[head.pieces] > 0  # and not hair
    return _turned(points, lips.middle + reach * np.array([0, 3.6, 1.2]), _JAW_RADIANS * weights * skin)


def _is_lower(head: Head, under: Array, near: Array, reach: float) -> tuple[Array, Array]:
    """Lips fold over each other, so what lies between them goes with what it is joined to. Also the loose teeth."""
    points = head.points
    is_plain = (np.abs(under) > 0.2) & (points[:, 1] - head.front_at(points) < 0.1 * reach)
    is_loose = np.bincount(head.pieces, is_plain | ~near)[head.pieces] < 0.1 * np.bincount(head.pieces)[head.pieces]
    places, first = number_rows(np.column_stack([(points / reach * 1e4).round(), _facing_up(head, under)]))
    edges = places[head.mesh.polygons.edges]
    edges = edges[near[first][edges].any(axis=1)]
    starts = np.where((is_plain | (~near & (np.abs(under) > 1)))[first], 0, np.inf)
    sources = spread_along(edges, length(np.subtract(*points[first][edges.T])), starts)[1]
    lower = (np.where(near[first] & (sources >= 0), under[first][sources], under[first]) > 0).astype(float)
    here, there = edges.T.ravel(), edges[:, ::-1].T.ravel()
    for _ in range(4):  # lips that are grown together would tear
        lower = (lower + np.bincount(here, lower[there], len(lower))) / (1 + np.bincount(here, minlength=len(lower)))
    return np.where(is_loose, np.bincount(head.pieces, under)[head.pieces] > 0, lower[places]), is_loose


def _facing_up(head: Head, under: Array) -> Array:
    """It keeps two lips apart whose vertices lie on one another."""
    rises = sum_by(head.mesh.corners, head.mesh.normals @ head.humanoid.axes[:, 2:], len(under))[:, 0]
    return (rises > 0) & (np.abs(under) < 0.1)


def _lip_shapes(head: Head, lips: Lips) -> dict[str, Array]:
    local = np.divide(head.points - lips.middle, lips.reach)
    near = fade(length(local * (0.55, 0.6, 1)), 1.3, 0.3) * head.share * lips.reach
    x, _, z = local.T
    shapes = {
        "mouthPucker": (-0.4 * x, -0.25 * fade(np.abs(x), 1.5, 0) * fade(local[:, 1], 0.8, 0.3), 0 * z),
        "mouthStretch": (0.28 * x, 0.08 * x**2, 0 * z),
        "mouthSmile": (0.22 * x, 0.12 * x**2, 0.25 * (x**2).clip(0, 1.3)),
        "mouthPress": (0.06 * x, 0.05 + 0 * x, -0.25 * z * fade(np.abs(z), 0.8, 0.2)),
    }
    return {name: np.column_stack(parts) * near[:, None] for name, parts in shapes.items()}


def _closed(head: Head, eye: Eye) -> Array:
    """Lids slide over the ball. An eye that sits on the face, with no lids, is squashed to a line."""
    x, bottom, top = eye.opening.T
    points, offsets = head.points, np.zeros_like(head.points)
    if top.max() - bottom.min() > 0.8 * np.ptp(points[eye.vertices, 2]):
        offsets[eye.vertices, 2] = 0.88 * (0.7 * bottom.min() + 0.3 * top.max() - points[eye.vertices, 2])
        return offsets
    ends = np.concatenate([[x[0] - 0.15 * eye.radius], x, [x[-1] + 0.15 * eye.radius]])
    middles = (bottom + top) / 2
    low, high = (np.interp(points[:, 0], ends, [middles[0], *edge, middles[-1]]) for edge in (bottom, top))
    is_upper = points[:, 2] > (low + high) / 2
    meeting, edge = 0.8 * low + 0.2 * high, np.where(is_upper, high, low)

    def elevation(z: Array) -> Array:
        return np.arcsin(((z - eye.centre[2]) / (1.15 * eye.radius)).clip(-0.95, 0.95))

    weights = fade(np.abs(points[:, 2] - edge) / eye.radius, 0.85, 0.15) * fade(
        points[:, 1] - eye.centre[1], 0, -0.3 * eye.radius
    )
    weights *= fade(length(points - eye.centre) / eye.radius, 2.6, 1.7) * ~eye.vertices * head.share
    return _turned(points, eye.centre, 1.1 * (elevation(edge) - elevation(meeting)) * weights)
