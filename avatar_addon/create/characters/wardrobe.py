"""The starter wardrobe. Each piece is cut from a shell that follows every slider, draped, given a hem, and painted."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.cutting import cut, rim_of
from ...geometry.signals import fade
from ...geometry.smoothing import blurred, neighbours_of
from ...geometry.surface import Surface
from ...model.material import Image
from ...model.mesh import Mesh
from ...rendering.unwrapping import repack
from ..dressing.wearer import Cloth, pushed_out
from .base import Shape
from .painting import Canvas, ripples

PATTERNS = ("stripes", "checks", "dots")
_CREAM = np.array([0.93, 0.91, 0.86])


@dataclass(frozen=True)
class Cut:
    """Levels are 0 at the ankles, 1 at the knees, 2 at the hips and 3 at the shoulders. Gaps are in metres."""

    low: float
    high: float = 9.0
    sleeve: float = 0.0
    """1 reaches the elbow, and 2 the wrist."""
    neckline: float = 0.0
    gap: float = 0.006
    flare: float = 0.0
    """What the gap gains towards the hem."""
    is_skirt: bool = False
    trim: str = ""


PIECES = {
    "top": {
        "t-shirt": Cut(1.98, sleeve=0.52, neckline=0.012, gap=0.008, flare=0.006),
        "sweater": Cut(1.98, sleeve=1.9, neckline=0.002, gap=0.012, trim="ribs"),
        "shirt": Cut(1.94, sleeve=1.85, neckline=0.03, gap=0.008, flare=0.006, trim="buttons"),
        "jacket": Cut(1.96, sleeve=1.9, neckline=0.004, gap=0.015, trim="zip"),
        "tank-top": Cut(2.02, neckline=0.05, gap=0.005, flare=0.004),
    },
    "legs": {
        "jeans": Cut(0.06, 2.2, gap=0.006, flare=0.017, trim="denim"),
        "trousers": Cut(0.04, 2.2, gap=0.008, flare=0.022),
        "shorts": Cut(1.25, 2.2, gap=0.007, flare=0.012),
        "leggings": Cut(0.12, 2.2, gap=0.003),
        "skirt": Cut(1.05, 2.2, gap=0.008, flare=0.03, is_skirt=True, trim="pleats"),
        "long-skirt": Cut(0.25, 2.2, gap=0.008, flare=0.04, is_skirt=True, trim="pleats"),
    },
    "shoes": {
        "trainers": Cut(-9, 0.07, gap=0.007, trim="laces"),
        "boots": Cut(-9, 0.36, gap=0.007, trim="sole"),
        "loafers": Cut(-9, 0.01, gap=0.005, trim="sole"),
    },
}
BASE_LAYERS = {"top": Cut(2.08, neckline=0.04, gap=0.003), "legs": Cut(1.6, 2.2, gap=0.003)}


def covers(shape: Shape, piece: Cut) -> Array:
    """(V,) about how many metres inside the piece's edges each of the base's points is."""
    joints, points = shape.joints, np.column_stack([np.abs(shape.points[:, 0]), shape.points[:, 1:]])
    levels = [joints[role][2] for role in ("leftFoot", "leftLowerLeg", "leftUpperLeg", "leftUpperArm")]
    low, high = np.interp([piece.low, piece.high], (-9, 0, 1, 2, 3, 9), (-3, *levels, 4))
    on_arm = shape.share_on("Arm", "Hand", "Thumb", "Index", "Middle", "Ring", "Little")
    field = np.minimum(points[:, 2] - low, high - points[:, 2])
    if piece.high < 3:
        return np.where(on_arm > 0.5, -1, field)
    shoulder, elbow, wrist = (joints["left" + part] for part in ("UpperArm", "LowerArm", "Hand"))
    start, end = (shoulder, elbow) if piece.sleeve < 1 else (elbow, wrist)
    cuff = (start + piece.sleeve % 1 * (end - start) - points) @ unit(end - start)
    armhole = 0.07 * (length((points - shoulder - (0.035, 0, -0.02)) / (0.085, 0.2, 0.125)) - 1)
    field = np.where(on_arm > 0.3, 1, field) if piece.sleeve else np.where(on_arm > 0.8, -1, field)
    field = np.minimum(field, np.where(on_arm > 0.02, cuff, 1) if piece.sleeve else armhole)
    neck = points - joints["neck"] - (0, -0.012 - 0.5 * piece.neckline, 0)
    rise = (neck[:, 2] - 0.45 * neck[:, 1] + 0.004).clip(max=0) * 0.075 / (0.03 + 1.3 * piece.neckline)
    collar = np.sqrt(neck[:, 0] ** 2 + (0.8 * neck[:, 1]) ** 2 + rise**2) - 0.072 - 0.25 * piece.neckline
    return np.minimum(field, np.minimum(collar, 0.03 - neck[:, 2] + 0.45 * neck[:, 1]))


def sewn(shape: Shape, piece: Cut, body: Surface, under: list[Surface]) -> Mesh:
    """It lies over the body and the pieces `under` it."""
    shell = shape.mesh("", "helper-skirt" if piece.is_skirt else "helper-tights").triangulated().corners.reshape(-1, 3)
    field = covers(shape, piece)
    cloth = Cloth(Mesh.smooth("", *cut(shape.points, shell, field)), 1.0)
    points, triangles, rim = cloth.points, cloth.triangles, rim_of(cloth.triangles)
    on_rim, is_shoe = np.isin(np.arange(len(points)), rim), piece.low < 0
    drop = fade(
        points[:, 2], points[:, 2].min() + (0.2 if piece.high > 3 else 0.6 * np.ptp(points[:, 2])), points[:, 2].min()
    )
    gaps = (
        piece.gap * (0.5 + 0.5 * fade(points[:, 2], shape.joints["neck"][2], shape.joints["neck"][2] - 0.12))
        + piece.flare * drop
    )
    if piece.is_skirt:
        points = points + 0.5 * (piece.flare * drop)[:, None] * unit(points * (1, 1, 0))
        gaps = np.minimum(gaps, 0.016)
    for _ in range(3):
        points = blurred(points, cloth.neighbours, 2 if piece.is_skirt else 4, ~on_rim)
        points = blurred(points, neighbours_of(rim, len(points)), 1)
        points = pushed_out(cloth, points, body, np.minimum(gaps, 0.012), 0.05)
    points = points + Surface(points, triangles).vertex_normals * (gaps - 0.012).clip(0)[:, None]
    for surface in under:
        points = pushed_out(cloth, points, surface, 0.008, 0.03)
    if is_shoe:
        points[:, 2] -= fade(points[:, 2], 0.014, 0.002) * (points[:, 2] + 0.018)
    turned = np.unique(rim)
    inner = np.searchsorted(turned, rim) + len(points)
    hems = (
        points[turned]
        - 0.85 * np.minimum(gaps[turned, None], 0.012) * Surface(points, triangles).vertex_normals[turned]
    )
    mesh = Mesh.smooth("", points, triangles)
    facing = np.vstack([np.column_stack([rim[:, ::-1], inner[:, 0]]), np.column_stack([rim[:, 1], inner])])
    whole = Mesh.smooth("", np.vstack([points, hems]), np.vstack([triangles, facing]))
    whole = replace(whole, normals=np.vstack([mesh.normals, whole.normals[len(mesh.normals) :]]))
    uvs = repack(whole, np.ones(len(whole.sizes)), 0.004)
    return replace(whole, uv_maps={"UVMap": uvs})


def painted(mesh: Mesh, piece: Cut, colour: Array, pattern: str, side: int) -> Image:
    canvas = Canvas(mesh, side, colour)
    (x, y, z), points = canvas.points.T, canvas.points
    rim = Surface(mesh.positions, rim_of(mesh.corners.reshape(-1, 3))[:, [0, 1, 1]])
    edge = np.ones(len(points))
    near = np.flatnonzero(canvas.at(length(rim.at(rim.nearest(mesh.positions)) - mesh.positions)) < 0.05)
    edge[near] = length(rim.at(rim.nearest(points[near])) - points[near])
    normals = canvas.at(Surface(mesh.positions, mesh.corners.reshape(-1, 3)).vertex_normals)
    other, front = _CREAM if colour.mean() < 0.62 else 0.45 * colour, normals[:, 1] < -0.2
    across = np.where(np.abs(normals[:, 0]) > 0.8, y, x)

    def bands(values: Array, period: float, share: float) -> Array:
        return fade(np.abs(values / period % 1 - 0.5) * 2, share + 0.06, share - 0.06)

    if pattern == "stripes":
        canvas.paint(0.9 * bands(z, 0.042, 0.36), other)
    elif pattern == "checks":
        for values in (z, across):
            canvas.paint(0.38 * bands(values, 0.06, 0.42), 0.25 * colour)
            canvas.paint(0.3 * bands(values + 0.03, 0.06, 0.08), other)
    elif pattern == "dots":
        rows = np.floor(z / 0.032)
        canvas.paint(fade(np.hypot(z / 0.032 % 1 - 0.5, (across / 0.032 + rows / 2) % 1 - 0.5), 0.2, 0.14), other)
    if piece.trim == "denim":
        canvas.paint(0.16 * fade(normals[:, 1], -0.5, -1) * (1 + 0.15 * ripples(points, (0.2, 0.2, 0.1))), _CREAM)
        canvas.paint(0.45 * fade(np.abs(normals[:, 1]), 0.05, 0.02), 0.55 * colour)
    elif piece.trim == "pleats":
        canvas.paint(0.22 * (np.arctan2(x, y) * 4.5 % 1) ** 2 * fade(z, z.max() - 0.05, z.max() - 0.2), 0.2 * colour)
    elif piece.trim in {"buttons", "zip"}:
        canvas.paint(0.5 * front * fade(np.abs(np.abs(x) - 0.011), 0.0025, 0.001), 0.5 * colour)
        marks = np.hypot(x, (z % 0.085) - 0.04) if piece.trim == "buttons" else np.abs(x) + 0.003
        canvas.paint(front * fade(marks, 0.0062, 0.0048), _CREAM)
    if piece.low < 0:
        canvas.paint(fade(z, 0.008, 0.005), _CREAM if piece.trim == "laces" else 0.3 * colour)
        middle = np.abs(np.abs(x) - np.abs(x[z > np.percentile(z, 70)]).mean())
        on_instep = (normals[:, 2] > 0.3) * front * (z > 0.04) * fade(middle, 0.022, 0.018)
        canvas.paint(on_instep * bands(y, 0.016, 0.4) * (piece.trim == "laces"), other)
    else:
        canvas.colours *= 1 + 0.025 * ripples(points, (0.16, 0.16, 0.05), 1)[:, None]
    wide = 0.03 if piece.trim in {"ribs", "zip"} else 0.016
    canvas.paint(0.22 * fade(edge, wide + 0.002, wide) + 0.15 * fade(np.abs(edge - wide), 0.003, 0.001), 0.35 * colour)
    return canvas.image("")
