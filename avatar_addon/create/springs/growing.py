"""Give hanging hair or cloth its bones: a chain down each sector round the body, and weights on the nearest two."""

from dataclasses import replace

import numpy as np

from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import TINY, Array, length, starts_of
from ...geometry.polylines import points_at_levels
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...humanoid.role_axes import BACK
from ...model import edits
from ...model.avatar import Avatar
from ...model.mesh import Skin
from .finding import Strand
from .hanging import BodySurface, Hanging

_SECTORS = {"hair": 8, "skirt": 10}
"""Even numbers, so that no chain is in the middle, where a skirt's would belong to neither thigh."""
_BONE_COUNTS = (2, 5)  # in a chain: the least and the most

# In the body's heights.
_BONE_LENGTH = 0.055
_SHORTEST_CHAIN = 0.04
_SAMPLE_SPACING = 0.008

_MOST_SAMPLES_A_TRIANGLE = 300
_LEAST_SECTOR_SHARE = 0.02  # of the area
_LOWEST_PERCENTILE = 2
_LEVEL_BLUR = 0.35  # in bone lengths


def with_grown_bones(body: BodySurface, hangings: list[Hanging]) -> tuple[Avatar, list[Strand]]:
    """The body's avatar with the new bones and weights, and the strands that those bones are."""
    humanoid = body.humanoid
    avatar = humanoid.avatar
    skin = body.mesh.skin
    strands = []
    parents: list[int] = []
    world_lines = []
    for hanging in hangings:
        lines = _lines(body, hanging)
        if not lines:
            continue
        skin = _with_weights(skin, body.points[hanging.vertices], hanging, lines, len(avatar.skeleton) + len(parents))
        for number, line in enumerate(lines, 1):
            first_bone = len(avatar.skeleton) + len(parents)
            parents += [_carrier(body, hanging, line), *range(first_bone, first_bone + len(line) - 2)]
            names = distinct([f"{hanging.kind}{number}_{each}" for each in range(1, len(line))], avatar.skeleton.names)
            world_lines.append(line @ humanoid.axes.T)
            strands.append(Strand(hanging.kind, tuple(names), world_lines[-1][-1]))
    if not strands:
        return avatar, []

    counts = np.array([len(mesh.positions) for mesh in avatar.meshes])
    is_changed = np.isin(np.arange(counts.sum()), np.concatenate([hanging.vertices for hanging in hangings]))
    meshes = []
    for mesh, first, count in zip(avatar.meshes, starts_of(counts), counts, strict=True):
        own = np.arange(first, first + count)
        meshes.append(replace(mesh, skin=skin.take(own)) if is_changed[own].any() else mesh)
    heads = np.concatenate([line[:-1] for line in world_lines])
    spans = np.concatenate([np.diff(line, axis=0) for line in world_lines])
    axes = rotations.to_matrix(rotations.between(BACK, spans))  # a bone runs along its Y
    rest = rotations.affine(avatar.skeleton.stretch @ axes, heads)
    names = [name for strand in strands for name in strand.bones]
    skinned = replace(avatar, meshes=tuple(meshes))
    return edits.add_bones(skinned, names, np.array(parents), rest, length(spans)), strands


def _carrier(body: BodySurface, hanging: Hanging, line: Array) -> int:
    """A skirt hangs from the thighs, since colliders alone would let a knee slip between two chains."""
    if hanging.kind == "hair":
        return body.humanoid.roles["head"]
    side = "left" if line[:, 0].mean() > _middle(body, hanging)[0] else "right"
    return body.humanoid.roles[side + "UpperLeg"]


def _middle(body: BodySurface, hanging: Hanging) -> Array:
    """(3,) a point of the upright round which it hangs."""
    if hanging.kind == "hair":
        return body.joint("head")
    return (body.joint("leftUpperLeg") + body.joint("rightUpperLeg")) / 2


def _lines(body: BodySurface, hanging: Hanging) -> list[Array]:
    """For each sector in which enough hangs: the (N + 1, 3) heads and tip of its chain, in the body's axes."""
    triangles = body.surface.triangles
    sheet = Surface(body.points, triangles[np.isin(triangles, hanging.vertices).any(axis=1)])
    thirds = np.ceil(sheet.areas / (_SAMPLE_SPACING * body.height) ** 2 / 3).astype(np.int64)
    spots, areas = sheet.scatter((3 * thirds).clip(0, _MOST_SAMPLES_A_TRIANGLE))
    samples = sheet.at(spots)
    left, back, _ = (samples - _middle(body, hanging)).T
    sector_count = _SECTORS[hanging.kind]
    sectors = np.floor(np.arctan2(left, back) / (2 * np.pi) * sector_count) % sector_count
    is_below = samples[:, 2] < hanging.top

    lines = []
    for sector in range(sector_count):
        rows = is_below & (sectors == sector)
        if areas[rows].sum() <= _LEAST_SECTOR_SHARE * areas[is_below].sum():
            continue
        points = samples[rows]
        drop = hanging.top - np.percentile(points[:, 2], _LOWEST_PERCENTILE)
        if drop < _SHORTEST_CHAIN * body.height:
            continue
        bone_count = int(np.clip(round(drop / body.height / _BONE_LENGTH), *_BONE_COUNTS))
        levels = np.linspace(hanging.top, hanging.top - drop, bone_count + 1)
        gaps = (points[:, 2] - levels[:, None]) / (_LEVEL_BLUR * drop / bone_count)
        weights = areas[rows] * np.exp(-(gaps**2 - (gaps**2).min(axis=1, keepdims=True)))
        lines.append(np.column_stack([weights @ points[:, :2] / weights.sum(axis=1, keepdims=True), levels]))
    return lines


def _with_weights(skin: Skin, points: Array, hanging: Hanging, lines: list[Array], first_bone: int) -> Skin:
    """The hanging's vertices, at (N, 3) points, pass from their bones to the lines', which begin at `first_bone`."""
    levels = points[:, 2]
    distances = []
    along_lines = []
    for line in lines:
        distances.append(length(points - points_at_levels(line, levels)))
        middles = (line[:-1, 2] + line[1:, 2]) / 2
        hats = [np.interp(levels, middles[::-1], one_bone[::-1]) for one_bone in np.eye(len(middles))]
        along_lines.append(np.column_stack(hats))
    # Less the third nearest's, so that a weight has come to zero where another chain takes over.
    nearness = 1 / (np.column_stack(distances) + TINY)
    if len(lines) > 2:
        nearness = (nearness - np.sort(nearness, axis=1)[:, -3:-2]).clip(TINY)
    nearness /= nearness.sum(axis=1, keepdims=True)
    first_bone_length = np.mean([line[0, 2] - line[1, 2] for line in lines])
    shares = fade(hanging.top - levels, 0, first_bone_length)[:, None]

    old_table = skin.take(hanging.vertices).table(first_bone) * (1 - shares)
    new_tables = [along * nearness[:, [index]] * shares for index, along in enumerate(along_lines)]
    rows, new_bones, new_weights = Skin.from_table(np.hstack([old_table, *new_tables])).entries()
    vertices, bones, weights = skin.entries()
    stays = ~np.isin(vertices, hanging.vertices)
    return Skin.from_entries(
        len(skin.bones),
        np.append(vertices[stays], hanging.vertices[rows]),
        np.append(bones[stays], new_bones),
        np.append(weights[stays], new_weights),
    )
