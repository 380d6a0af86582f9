"""Give a mouth that has no inside its walls, two rows of teeth and a tongue.

The walls start at the lips' own edges, so that nothing shows between them. Places are in the body's axes, and lengths
are in half widths of the mouth, from the middle of the lips.
"""

from dataclasses import replace

import numpy as np

from ...core.names import free_name
from ...geometry.arrays import Array, length
from ...geometry.cutting import rim_of
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.material import Material
from ...model.mesh import Mesh
from ..template.head import Frame, Picture
from ..template.head_fit import HeadFit
from .parts import Parts, parts_of
from .transfer import transferred

_WALLS = Material("Mouth", (0.07, 0.008, 0.01), roughness=1.0, specular=0.0)
_TEETH = Material("Teeth", (0.72, 0.69, 0.62), roughness=0.5, specular=0.2)
_TONGUE = Material("Tongue", (0.36, 0.07, 0.08), roughness=0.7, specular=0.1)

_RIM_REACH = np.array([1.6, 1.5, 0.7])
_OPENING = np.array([(-0.25, 0, -0.1), (0.25, 0, -0.6)])
_OPENING_PIXELS = 16
_DEEPEST_MOUTH = 6.0
_DEEPEST_PER_EYE_SPACING = 1.7
_HOLLOW_SHARE = 0.3
_RINGS = np.array([(1.0, 0.12, 0.05), (1.05, 0.45, 0.34), (0.95, 1.2, 0.4), (0.4, 1.7, 0.15), (0, 1.75, 0)])
"""Of the walls: the factor on the lips' width, the way back, and the way up or down."""
_LEAST_COVER = 0.12  # of skin before all that is made

_TEETH_COLUMNS = 9
_TEETH_HALF_WIDTH = 0.78
_ARCH_DEPTH = 0.6
_TEETH_ROWS = ((0.3, 0.3, -0.02), (0.38, -0.1, -0.36))  # each row's way back, its top and its bottom
_TONGUE_CENTRE = np.array([0, 1.05, -0.24])
_TONGUE_RADII = np.array([0.5, 0.55, 0.12])
_TONGUE_GRID = (7, 9)


def with_inside(fit: HeadFit) -> Avatar | None:
    """None if it has one already, or if the lips have no edges to start from."""
    head = fit.head
    lips = fit.landmarks.lips
    rim = rim_of(fit.skin.triangles)
    rim = rim[(length((head.points[rim] - lips.middle) / _RIM_REACH) < lips.half_width).all(axis=1)]
    if not len(rim):
        return None
    parts = parts_of(fit)
    if not _looks_hollow(fit, parts):
        return None
    pieces = [(_WALLS, *_walls(fit, rim))]
    if not parts.inside.any():
        pieces += [(_TEETH, *_teeth(fit, *row)) for row in _TEETH_ROWS]
        pieces.append((_TONGUE, *_tongue(fit)))
    return _with_pieces(fit, int(head.owners[rim[0, 0]]), pieces)


def _looks_hollow(fit: HeadFit, parts: Parts) -> bool:
    """Whether one would see far into the head through the open mouth."""
    head = fit.head
    lips = fit.landmarks.lips
    points = head.points + transferred(fit, parts, ["jawOpen"])["jawOpen"]
    frame = Frame.around(lips.middle + lips.half_width * _OPENING, lips.middle[0], _OPENING_PIXELS)
    shown = (fit.is_skin | parts.lining)[head.triangles[:, 0]]
    behind = Picture(head, shown, frame, points).depths - lips.middle[1]
    deepest = min(_DEEPEST_MOUTH * lips.half_width, _DEEPEST_PER_EYE_SPACING * fit.landmarks.spacing)
    return bool((behind > deepest).mean() > _HOLLOW_SHARE)


def _covered(fit: HeadFit, points: Array) -> Array:
    """(..., 3) pushed back to behind the skin."""
    lips = fit.landmarks.lips
    fronts = np.minimum(fit.picture.depth_at(points), lips.middle[1] + _RINGS[-1, 1] * lips.half_width)
    fronts = np.where(np.abs(points[..., 2] - lips.middle[2]) < _LEAST_COVER * lips.half_width, -np.inf, fronts)
    points[..., 1] = np.maximum(points[..., 1], fronts + _LEAST_COVER * lips.half_width)
    return points


def _walls(fit: HeadFit, rim: Array) -> tuple[Array, Array, Array]:
    """(S, 3) points, (F, 4) quads, and (S,) the vertex whose weights each point takes, from (E, 2) edges."""
    lips = fit.landmarks.lips
    vertices, edges = np.unique(rim, return_inverse=True)
    edges = edges.reshape(-1, 2)
    points = fit.head.points[vertices]
    # A face runs counter-clockwise, so the edge of the upper lip runs to the left. The corners have both.
    runs = np.sign(points[edges[:, 1], 0] - points[edges[:, 0], 0])
    upwards = np.sign(np.bincount(edges.ravel(), runs.repeat(2)))
    rings = [points]
    for width, back, height in _RINGS:
        x = lips.middle[0] + (points[:, 0] - lips.middle[0]) * width
        y = np.maximum(points[:, 1] + _LEAST_COVER * lips.half_width, lips.middle[1] + back * lips.half_width)
        z = lips.middle[2] + (points[:, 2] - lips.middle[2]) * width + upwards * height * lips.half_width
        rings.append(_covered(fit, np.column_stack([x, y, z])))
    count = len(points)
    strip = np.column_stack([edges[:, ::-1], edges + count])
    quads = np.vstack([strip + ring * count for ring in range(len(_RINGS))])
    return np.vstack(rings), quads, np.tile(vertices, len(rings))


def _grid(fit: HeadFit, places: Array) -> tuple[Array, Array, Array]:
    """As `_walls`, from (H, W, 3) places in half widths. Its rows go down and its columns to the left."""
    lips = fit.landmarks.lips
    numbers = np.arange(places.size // 3).reshape(places.shape[:2])
    quads = np.dstack([numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]]).reshape(-1, 4)
    points = lips.middle + places.reshape(-1, 3) * lips.half_width
    points[:, 2] += np.interp(points[:, 0], lips.line[:, 0], lips.line[:, 2]) - lips.middle[2]
    nose = fit.skin.vertices_near(fit.skin.nearest(fit.landmarks.nose[None]))
    return _covered(fit, points), quads, nose.repeat(len(points))


def _teeth(fit: HeadFit, back: float, top: float, bottom: float) -> tuple[Array, Array, Array]:
    lips = fit.landmarks.lips
    along = np.linspace(-1, 1, _TEETH_COLUMNS)
    x = along * _TEETH_HALF_WIDTH
    lip_depths = np.interp(lips.middle[0] + x * lips.half_width, lips.line[:, 0], lips.line[:, 1]) - lips.middle[1]
    y = back + np.maximum(_ARCH_DEPTH * along**2, lip_depths / lips.half_width)
    return _grid(fit, np.array([np.column_stack([x, y, np.full(len(x), z)]) for z in (top, bottom)]))


def _tongue(fit: HeadFit) -> tuple[Array, Array, Array]:
    """A dome, from its root over its top to under its tip."""
    rows, columns = _TONGUE_GRID
    over, across = np.meshgrid(np.linspace(0, 1.3 * np.pi, rows), np.linspace(-1.5, 1.5, columns), indexing="ij")
    ball = np.dstack([np.sin(across), np.cos(across) * np.cos(over), np.cos(across) * np.sin(over)])
    return _grid(fit, _TONGUE_CENTRE + ball * _TONGUE_RADII)


def _with_pieces(fit: HeadFit, owner: int, pieces: list[tuple[Material, Array, Array, Array]]) -> Avatar:
    """They become part of that mesh, so that all that speaks is on one."""
    head = fit.head
    avatar = head.humanoid.avatar
    whole = concatenate(avatar.meshes)
    kinds = list({material.name: material for material, *_ in pieces}.values())
    taken = [material.name for material in avatar.materials]
    materials = (*avatar.materials, *(replace(each, name=free_name(each.name, taken)) for each in kinds))
    mesh = avatar.meshes[owner]
    added = []
    for material, points, quads, sources in pieces:
        skin = whole.skin.take(sources)
        part = Mesh.smooth("", points @ head.humanoid.axes.T, quads, skin=skin)
        keys = tuple(key.with_dense(key.dense(len(head.points))[sources]) for key in whole.shape_keys)
        keys = tuple(key for key in keys if len(key.vertices) and key.name in {own.name for own in mesh.shape_keys})
        part = replace(part, slots=(len(avatar.materials) + kinds.index(material),), shape_keys=keys)
        added.append(replace(part, positions=2 * part.positions - part.shaped()))  # keys at rest move it back
    joined = concatenate([mesh, *added])
    slots, face_slots = np.unique(np.array(joined.slots)[joined.face_slots][len(mesh.sizes) :], return_inverse=True)
    joined = replace(
        joined,
        slots=(*mesh.slots, *slots.tolist()),
        face_slots=np.append(mesh.face_slots, len(mesh.slots) + face_slots),
        uv_maps=dict(zip(mesh.uv_maps, joined.uv_maps.values(), strict=True)),
        colours=dict(zip(mesh.colours, joined.colours.values(), strict=True)),
    )
    return replace(avatar, meshes=(*avatar.meshes[:owner], joined, *avatar.meshes[owner + 1 :]), materials=materials)
