"""What is known of the template's own head. N counts all points of the base, and lengths are metres.

Its landmarks are found just as a stranger's are, so that whatever bias the search has is the same on both.
"""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array, length
from ...geometry.surface import Surface
from ...model.avatar import Avatar
from ...model.mesh import Skin
from ..recognition.recognise import Humanoid
from ..roles import SIDES
from . import base
from .finding import find_landmarks
from .head import Head

GENDER = 0.5
AGE = 25.0
REGIONS = ("eyes", "brows", "nose", "mouth", "cheeks", "jaw", "ears", "skull")

# In distances between the eyes.
_BELOW_CHIN = 0.9  # where the head's part of the skin ends
_SAMPLE_CELL = 0.1
_COARSE_CELL = 0.3  # for the skull, which has no features
_OUTWARDS = 0.01  # so that a ray does not meet the surface that it leaves
_RAY_LENGTH = 1.5
_EYE_RADIUS = 0.36
_BROW_LEVELS = (0.15, 0.65)  # above the eyes
_NOSE_HALF_WIDTH = 0.33
_NOSE_BELOW_TIP = 0.22
_MOUTH_RADII = (0.55, 0.6, 0.3)
_CAVITY_RADII = (0.75, 2.2, 0.6)
_FACE_DEPTH = 0.8  # behind the eyes
_JAW_DEPTH = 1.3

_HALF_MASK = 127
_HALF_OPEN = 0.5


class Reference:
    def __init__(self) -> None:
        self.shape = base.Shape(base.shaped(GENDER, AGE, {}))
        self.points = self.shape.points
        landmarks = find_landmarks(Head(_with_eyes(self.shape)))
        assert landmarks is not None
        self.landmarks = landmarks
        self.spacing = landmarks.spacing
        lowest = landmarks.chin[2] - _BELOW_CHIN * self.spacing
        self.is_head = self.points[:, 2] > lowest
        """(N,) with the neck, and with the helpers."""
        triangles = self.shape.triangles_of("body")
        self.body_triangles = np.flatnonzero(self.is_head[triangles].all(axis=1))
        """(T,) those of `skin`, among the whole body's."""
        self.skin = Surface(self.points, triangles[self.body_triangles])
        self.key_spots = self.skin.nearest(landmarks.key_points)

    def key_points(self, points: Array) -> Array:
        """(K, 3) the landmarks, when the base has these (N, 3) points."""
        moves = self.key_spots.blend(self.skin.triangles, points - self.points)
        return self.landmarks.key_points + moves

    @cached_property
    def regions(self) -> Array:
        """(N,) indices into `REGIONS`."""
        marks = self.landmarks
        x, y, z = ((self.points - marks.between_eyes) / self.spacing).T
        is_face = y < _FACE_DEPTH
        to_eyes = np.minimum(*(length(self.points - eye.centre) for eye in marks.eyes)) / self.spacing
        from_mouth = (self.points - marks.lips.middle) / self.spacing
        nose_bottom = (marks.nose - marks.between_eyes)[2] / self.spacing - _NOSE_BELOW_TIP
        on_ears = raster.sample(base.mask("ears"), base.uvs_of("body")) > _HALF_MASK
        masks = {
            "ears": np.bincount(base.quads_of("body").ravel(), on_ears, len(x)) > 0,
            "brows": is_face & (z > _BROW_LEVELS[0]) & (z < _BROW_LEVELS[1]),
            "eyes": to_eyes < _EYE_RADIUS,
            "mouth": length(from_mouth / _MOUTH_RADII) < 1,
            "nose": is_face & (np.abs(x) < _NOSE_HALF_WIDTH) & (z > nose_bottom) & (z < _BROW_LEVELS[1]),
            "jaw": (y < _JAW_DEPTH) & (from_mouth[:, 2] < 0),
            "cheeks": is_face & (z < _BROW_LEVELS[1]),
        }
        return np.select(list(masks.values()), [REGIONS.index(name) for name in masks], REGIONS.index("skull"))

    @cached_property
    def samples(self) -> Array:
        """(S,) points that are spread evenly over the outside of the head, and that no other part faces."""
        return self.samples_at(_SAMPLE_CELL, _COARSE_CELL)

    def samples_at(self, cell: float, skull_cell: float) -> Array:
        """(S,) as `samples`, with these gaps in distances between the eyes."""
        vertices = np.unique(self.skin.triangles)
        vertices = vertices[self.shape.weight_on("head")[vertices] > _HALF_OPEN]
        is_skull = self.regions[vertices] == REGIONS.index("skull")
        sizes = np.where(is_skull, skull_cell, cell)[:, None] * self.spacing
        normals = self.skin.vertex_normals[vertices]
        starts = self.points[vertices] + _OUTWARDS * self.spacing * normals
        is_free = np.ones(len(vertices), bool)
        is_free[self.skin.cast(starts, _RAY_LENGTH * self.spacing * normals)[0]] = False
        for eye in self.landmarks.eyes:
            is_free &= ~eye.encloses(self.points[vertices])
        # Cells are counted outwards from the middle, so that both sides get the same samples.
        cells = np.sign(self.points[vertices]) * np.ceil(np.abs(self.points[vertices]) / sizes)
        _, firsts = np.unique(np.column_stack([cells, is_skull])[is_free], axis=0, return_index=True)
        return np.sort(vertices[is_free][firsts])

    @cached_property
    def is_in_mouth(self) -> Array:
        """(T,) the triangles that closed lips hide."""
        centres = self.skin.corners.mean(axis=1)
        is_near = length((centres - self.landmarks.lips.middle) / _CAVITY_RADII) < self.spacing
        rows = np.flatnonzero(is_near)
        normals = self.skin.normals[rows] * self.spacing
        rays, _, _ = self.skin.cast(centres[rows] + _OUTWARDS * normals, _RAY_LENGTH * normals)
        is_hidden = np.zeros(len(centres), bool)
        is_hidden[rows[rays]] = True
        return is_hidden

    @cached_property
    def is_lower(self) -> Array:
        """(T,) the triangles that go with the lower lip rather than the upper, by how the jaw takes them along."""
        drops = -base.face_shape("jawOpen")[:, 2]
        lips = self.landmarks.lips
        centres = self.skin.corners.mean(axis=1)
        is_at_lips = length((centres - lips.middle) / _MOUTH_RADII) < self.spacing
        # Both lips drop alike at the corners, so each is held against the mean of its own column.
        columns = np.rint(centres[:, 0] / (_SAMPLE_CELL * self.spacing)).astype(np.int64)
        own_drops = drops[self.skin.triangles].mean(axis=1)
        is_lower = lips.heights_above(centres) < 0
        for column in np.unique(columns[is_at_lips]):
            rows = is_at_lips & (columns == column)
            is_lower[rows] = own_drops[rows] > (own_drops[rows].min() + own_drops[rows].max()) / 2
        return is_lower


@cache
def reference() -> Reference:
    return Reference()


def _with_eyes(shape: base.Shape) -> Humanoid:
    skeleton = shape.skeleton
    meshes = [shape.mesh("Body", "body")]
    for side in SIDES:
        eye = shape.mesh("Eye", f"helper-{side[0]}-eye").without_loose_vertices()
        bones = np.full((len(eye.positions), 1), skeleton.names.index(side + "Eye"))
        meshes.append(replace(eye, skin=Skin(bones, np.ones(bones.shape))))
    roles = {name: bone for bone, name in enumerate(skeleton.names)}
    return Humanoid(Avatar("", skeleton, tuple(meshes)), roles, np.tile(np.eye(4), (len(skeleton), 1, 1)))
