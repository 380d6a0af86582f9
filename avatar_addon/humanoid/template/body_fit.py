"""Fit the template's body to any humanoid, and so measure its build.

Each sample of the template's skin hangs from an anchor on the line between two joints. Putting the anchors on the
avatar's joints poses the template and gives it the avatar's lengths, which leaves only its thickness to fit. A ray from
each anchor through its sample finds the avatar's innermost surface, and Gauss-Newton steps draw the samples to it.

Riggers differ on where a joint lies, so the joints may slide. Clothes only ever add, so a surface that stands off the
template counts for less than one that cuts into it. A region that still fits badly counts for less as a whole, and a
parameter is measured only if the surface says more about it than the prior does.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, least_by, length, number_rows, unit
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...model.mesh import Mesh
from .. import measuring
from ..recognition.recognise import Humanoid
from ..roles import ARM, LEG, LIMBS, SIDES, opposite
from . import base, person
from .estimating import Estimate, cauchy_weights, gauss_newton_step
from .person import Sample, Values

SPREADS = {
    "Masculinity": 0.6,
    "BodyFat": 0.3,
    "TorsoMuscles": 0.25,
    "NeckThickness": 0.3,
    "BellySize": 0.2,
    "ButtSize": 0.25,
    "BreastSize": 0.25,
    "LegMuscles": 0.25,
    "ArmMuscles": 0.25,
}
"""The parameters that it measures, with their standard deviations among avatars."""
_SPREADS = SPREADS | dict.fromkeys((*measuring.GIRTHS, "HipWidth"), 0.1)
"""The others are fitted so that they do not pass for fat. A sidecar has them as lengths."""

_ARMS = (*(side + part for side in SIDES for part in ARM[:2]), *measuring.HANDS)
PARTS = {
    "trunk": (*measuring.TORSO, "neck", *measuring.HEAD, "leftShoulder", "rightShoulder"),
    **{f"{side} arm": tuple(role for role in _ARMS if role.startswith(side)) for side in SIDES},
    **{f"{side} leg": tuple(side + part for part in (*LEG, "Toes")) for side in SIDES},
}
"""The roles of the parts that may touch each other, and must not be mistaken for each other."""
REGIONS = ("neck", "chest", "belly", "upper arms", "forearms", "thighs", "shins")
SLIDER_REGIONS = {
    "Masculinity": "chest",
    "BodyFat": "belly",
    "TorsoMuscles": "chest",
    "NeckThickness": "neck",
    "BellySize": "belly",
    "ButtSize": "belly",
    "BreastSize": "chest",
    "LegMuscles": "thighs",
    "ArmMuscles": "upper arms",
}
"""The region that shows each best."""


@dataclass(frozen=True)
class _Segment:
    start: str
    end: str
    """Its joints."""
    roles: tuple[str, ...]
    """The template's bones whose skin hangs from it."""
    part: str
    region: str


def _segments() -> list[_Segment]:
    segments = [
        _Segment("pelvis", "waist", ("hips", "spine"), "trunk", "belly"),
        _Segment("waist", "collar", ("chest", "upperChest"), "trunk", "chest"),
        _Segment("collar", "head", ("neck", "head"), "trunk", "neck"),
    ]
    for side in SIDES:
        shoulder, elbow, wrist = (side + part for part in ARM)
        hip, knee, ankle = (side + part for part in LEG)
        segments += [
            _Segment("collar", shoulder, (side + "Shoulder",), "trunk", "chest"),
            _Segment(shoulder, elbow, (shoulder,), f"{side} arm", "upper arms"),
            _Segment(elbow, wrist, (elbow, wrist), f"{side} arm", "forearms"),
            _Segment(hip, knee, (hip,), f"{side} leg", "thighs"),
            _Segment(knee, ankle, (knee, ankle), f"{side} leg", "shins"),
        ]
    return segments


_SEGMENTS = _segments()
_ROLES = ("head", *LIMBS)
_JOINTS = (*_ROLES, "pelvis", "waist", "collar")
_STARTS = [_JOINTS.index(segment.start) for segment in _SEGMENTS]
_ENDS = [_JOINTS.index(segment.end) for segment in _SEGMENTS]
EXTREMITIES = (*measuring.HEAD, *measuring.HANDS, *measuring.FEET)

_SAMPLE_SPACING_M = 0.036
_NECK_SPACING_M = 0.018
_MOST_ON_EXTREMITIES = 0.9
_MOST_ON_EXTREMITIES_TO_FIT = 0.3
"""Of a sample's weight. Those between the two only let a movement die away."""

_LEAST_VERTICES = 600
_LEG_SHARES = (0.52, 0.75)
_SHOULDER_SHARES = (0.1, 0.42)
_HEAD_SHARES = (0.08, 0.3)
"""Of `_size`. Outside of these, a figure is a cartoon whose build says nothing of a person's."""

_ROUNDS = 3
_STEPS_PER_ROUND = 2
_REACH = (0.5, 2.0)
"""Where a ray looks for the surface: 0 is its anchor, and 1 its sample."""
_LEAST_FACING_COSINE = 0.3
_LEAST_PART_SHARE = 0.1

# These are in units of `_size`, which is about 1.3 m.
_JOINT_SPREAD = 0.025
_CLOTH = 0.005
_CLOTH_SPREAD = 0.003
_LEAST_NOISE = 0.0015
_GOOD_NOISE = 0.006
_HOPELESS_NOISE = 0.018

_LOOSE_WEIGHT = 0.6
_OUTLIER_NOISES = 4.0
_INDEPENDENT_SAMPLES = 35
"""In a region. Neighbours err alike, so all of its samples say only as much as these few would."""
_ENOUGH_HITS = 0.5


@dataclass(frozen=True, eq=False)
class _Template:
    """S samples of the skin, and how they hang from the J `_JOINTS` and the G `_SEGMENTS`."""

    sample: Sample
    """The S, and then the points that give the joints."""
    to_joints: Array
    """(J, N) from the sample's N points."""
    anchors: Array
    """(S, J) weights."""
    shares: Array
    """(S, G)"""
    normals: Array
    """(S, 3)"""
    spans: Array
    """(G, 3) from start to end."""
    on_extremities: Array
    """(S,) the weight on head, hands and feet."""
    spacings: Array
    """(S,) from each to its neighbours, where 1 is usual."""

    def spokes(self, points: Array) -> Array:
        """(..., S, 3) from the anchors to the samples, in units of `_size`, for the sample's (..., N, 3) points."""
        joints = self.to_joints @ points
        return (points[..., : len(self.anchors), :] - self.anchors @ joints) / _size(joints)[..., None, None]

    def of_segments(self, values: list[int]) -> Array:
        """(S,) for each sample, that of its main segment among G values."""
        return np.array(values)[self.shares.argmax(axis=1)]


def _with_middles(joints: Array) -> Array:
    """(J, ...) for `_JOINTS`, from the rows for `_ROLES`."""
    pelvis, collar = (
        joints[[_ROLES.index(side + part) for side in SIDES]].mean(axis=0) for part in ("UpperLeg", "UpperArm")
    )
    return np.concatenate([joints, [pelvis, (pelvis + collar) / 2, collar]])


def _size(joints: Array) -> Array:
    """(...) the length of trunk and leg together, for (..., J, 3) joints. Hair, hats and heels do not change it."""
    collar, pelvis, hip, knee, ankle = (
        joints[..., _JOINTS.index(name), :] for name in ("collar", "pelvis", *("left" + part for part in LEG))
    )
    return length(collar - pelvis) + length(hip - knee) + length(knee - ankle)


@cache
def _template() -> _Template:
    shape = base.Shape(person.points_of({}))
    table = shape.skin.table(len(shape.skeleton))

    def weight_on(roles: tuple[str, ...]) -> Array:
        return table[:, np.isin(shape.skeleton.names, roles)].sum(axis=1)

    quads = base.quads_of("body")
    on_extremities = weight_on(EXTREMITIES)
    skin = np.unique(quads)
    skin = skin[on_extremities[skin] < _MOST_ON_EXTREMITIES]
    spacings = np.where(weight_on(("neck",))[skin] > _LEAST_PART_SHARE, _NECK_SPACING_M, _SAMPLE_SPACING_M)
    cells = np.column_stack([np.round(shape.points[skin] / spacings[:, None]), spacings])
    off_centre = length(shape.points[skin] / spacings[:, None] - cells[:, :3])
    numbers, firsts = number_rows(cells)
    chosen = least_by(numbers, off_centre, len(firsts))
    skin = skin[chosen]
    spacings = spacings[chosen] / _SAMPLE_SPACING_M

    groups = [base.joint_vertices(role) for role in _ROLES]
    vertices = np.concatenate([skin, *groups])
    owners = np.repeat(np.arange(-1, len(groups)), [len(skin), *map(len, groups)])
    is_owned = owners == np.arange(len(groups))[:, None]
    to_joints = _with_middles(is_owned / is_owned.sum(axis=1, keepdims=True))
    joints = to_joints @ shape.points[vertices]

    shares = np.column_stack([weight_on(segment.roles)[skin] for segment in _SEGMENTS])
    shares /= shares.sum(axis=1, keepdims=True)
    spans = joints[_ENDS] - joints[_STARTS]
    along = (dot(shape.points[skin, None] - joints[_STARTS], spans) / dot(spans, spans)).clip(0, 1)
    one_hot = np.eye(len(_JOINTS))
    anchors = (shares * (1 - along)) @ one_hot[_STARTS] + (shares * along) @ one_hot[_ENDS]
    triangles = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    normals = Surface(shape.points, triangles).vertex_normals[skin]
    return _Template(Sample(vertices), to_joints, anchors, shares, normals, spans, on_extremities[skin], spacings)


@cache
def _slides() -> Array:
    """(M, J, 3) the ways in which the joints may slide, alike on both sides."""
    slides = []
    for name in _JOINTS:
        if name.startswith("right"):
            continue
        for axis in np.eye(3):
            slide = np.zeros((len(_JOINTS), 3))
            slide[_JOINTS.index(opposite(name))] = axis * (-1, 1, 1)
            slide[_JOINTS.index(name)] = axis
            slides.append(slide)
    return np.array(slides)


@dataclass(frozen=True, eq=False)
class BodyFit:
    """Places are in the body's axes and the avatar's units."""

    estimate: Estimate
    confidence: dict[str, float]
    """From 0 to 1, by region."""
    anchors: Array
    """(S, 3) of the template's samples."""
    turns: Array
    """(S, 3, 3) from the template's pose and size to the avatar's."""
    size: float
    """The length of trunk and leg together."""

    def points(self, values: Values) -> Array:
        """(S, 3) the samples of a person with these values, in the avatar's pose and with its lengths."""
        template = _template()
        return self.anchors + _turned(self.turns, template.spokes(template.sample.points(values)))

    @property
    def freedom(self) -> Array:
        """(S,) from 0 on head, hands and feet, which have their own parameters, to 1."""
        return fade(_template().on_extremities, _MOST_ON_EXTREMITIES, _MOST_ON_EXTREMITIES_TO_FIT)

    @property
    def spacings(self) -> Array:
        """(S,) from each sample to its neighbours, where 1 is usual."""
        return _template().spacings

    def is_in(self, part: str) -> Array:
        """(S,) the samples of one of `PARTS`. Neighbouring parts overlap."""
        is_own = [segment.part == part for segment in _SEGMENTS]
        return _template().shares[:, is_own].sum(axis=1) > 0


def _turned(turns: Array, vectors: Array) -> Array:
    """(..., S, 3) by (S, 3, 3) matrices."""
    return np.einsum("sij,...sj->...si", turns, vectors)


def fit_body(humanoid: Humanoid, given: Values) -> BodyFit | None:
    """None for what is not built like a person. `given` has the parameters that are known, such as the age."""
    joints = _with_middles(np.array([humanoid.at(role) for role in _ROLES]) @ humanoid.axes)
    size = float(_size(joints))
    if not _is_like_a_person(humanoid, size):
        return None
    figure = _figure_of(humanoid)
    if not figure:
        return None

    template = _template()
    segment_turns = rotations.to_matrix(rotations.between(template.spans, joints[_ENDS] - joints[_STARTS]))
    turns = size * np.einsum("sg,gij->sij", template.shares, segment_turns)
    normals = unit(_turned(turns, template.normals))
    regions = template.of_segments([REGIONS.index(segment.region) for segment in _SEGMENTS])
    is_fitted = template.on_extremities < _MOST_ON_EXTREMITIES_TO_FIT
    slide_slopes = dot(template.anchors @ _slides(), normals)

    names = list(_SPREADS)
    spreads = np.array([*_SPREADS.values(), *[_JOINT_SPREAD] * len(_slides()), *[_CLOTH_SPREAD] * len(REGIONS)])
    usual = np.array([person.usual(name) for name in names])
    offsets = np.zeros(len(spreads))

    def placed() -> tuple[dict[str, float], Array, Array]:
        """The values, the (S, 3) anchors and the (S, 3) spokes that the offsets stand for."""
        values = {**given, **dict(zip(names, (usual + offsets[: len(names)]).tolist(), strict=True))}
        slid = joints + size * np.tensordot(offsets[len(names) : -len(REGIONS)], _slides(), axes=1)
        return values, template.anchors @ slid, _turned(turns, template.spokes(template.sample.points(values)))

    for _ in range(_ROUNDS):
        values, anchors, spokes = placed()
        hits, is_hit, is_bare = _innermost_hits(figure, anchors, spokes)
        is_covered = ~is_bare & (regions != REGIONS.index("neck"))
        cloth_slopes = is_covered & (regions == np.arange(len(REGIONS))[:, None])
        is_hit &= is_fitted
        slopes = np.vstack([_spoke_slopes(values, names, turns / size, normals), slide_slopes, cloth_slopes])
        for _ in range(_STEPS_PER_ROUND):
            _, anchors, spokes = placed()
            gaps = dot(hits - anchors - spokes, normals) / size - (_CLOTH + offsets[-len(REGIONS) :]) @ cloth_slopes
            weights, noises = _weights(gaps, is_hit, is_bare, regions)
            step, resolutions = gauss_newton_step(slopes.T, gaps, weights, offsets, spreads)
            offsets = offsets + step

    values, anchors, _ = placed()
    hit_shares = np.bincount(regions, is_hit) / np.bincount(regions, is_fitted)
    confidence = fade(noises, _HOPELESS_NOISE, _GOOD_NOISE) * fade(hit_shares, 0, _ENOUGH_HITS)
    estimate = Estimate(values, dict(zip(SPREADS, resolutions.tolist(), strict=False)))
    return BodyFit(estimate, dict(zip(REGIONS, confidence.tolist(), strict=True)), anchors, turns, size)


def _is_like_a_person(humanoid: Humanoid, size: float) -> bool:
    if sum(len(mesh.positions) for mesh in humanoid.avatar.meshes) < _LEAST_VERTICES:
        return False
    lengths = measuring.proportions(humanoid)
    limits = {"LegLength": _LEG_SHARES, "Shoulders": _SHOULDER_SHARES, "HeadHeight": _HEAD_SHARES}
    return all(low * size < lengths.get(name, 0) < high * size for name, (low, high) in limits.items())


def shares_in_parts(humanoid: Humanoid, mesh: Mesh) -> Array:
    """(V, P) each vertex's weight on each of `PARTS`."""
    return np.column_stack([measuring.share_in(mesh, humanoid.region(*roles)) for roles in PARTS.values()])


@dataclass(frozen=True, eq=False)
class _Figure:
    """An avatar's meshes as one, without head, hair, hands and feet, in the body's axes."""

    surface: Surface
    part_shares: Array
    """(V, P) as `shares_in_parts`."""
    is_bare: Array
    """(T,) the triangles that are known to be skin."""


def _figure_of(humanoid: Humanoid) -> _Figure | None:
    extremities = humanoid.region(*EXTREMITIES)
    hands = humanoid.region(*measuring.HANDS)
    points: list[Array] = []
    triangles = []
    shares = []
    materials = []
    hand_materials = []
    for mesh in humanoid.avatar.meshes:
        is_hand = measuring.belongs_to(mesh, hands)[mesh.corners[mesh.polygons.starts]]
        hand_materials.append(mesh.face_materials[is_hand])
        is_body = measuring.share_in(mesh, extremities) < _MOST_ON_EXTREMITIES
        if not is_body.any():
            continue
        corners, faces = mesh.polygons.triangles(mesh.positions)
        is_kept = is_body[mesh.corners[corners]].any(axis=1)
        triangles.append(mesh.corners[corners[is_kept]] + sum(map(len, points)))
        materials.append(mesh.face_materials[faces[is_kept]])
        points.append(mesh.shaped() @ humanoid.axes)
        shares.append(shares_in_parts(humanoid, mesh))
    if not any(len(each) for each in triangles):
        return None
    surface = Surface(np.concatenate(points), np.concatenate(triangles))
    is_bare = _is_bare(np.concatenate(materials), np.concatenate(hand_materials))
    return _Figure(surface, np.concatenate(shares), is_bare)


def _is_bare(materials: Array, hand_materials: Array) -> Array:
    """(T,) which of (T,) materials are the hands' commonest. Where that is on everything, it may be on clothes too."""
    if not len(hand_materials):
        return np.zeros(len(materials), bool)
    kinds, counts = np.unique(hand_materials, return_counts=True)
    is_skin = materials == kinds[counts.argmax()]
    return is_skin & ~is_skin.all()


def _innermost_hits(figure: _Figure, anchors: Array, spokes: Array) -> tuple[Array, Array, Array]:
    """(S, 3) where each spoke first leaves its own part of the avatar; (S,) whether it does; (S,) whether by skin."""
    near, far = _REACH
    rays, spots, along = figure.surface.cast(anchors + near * spokes, (far - near) * spokes)
    parts = _template().of_segments([list(PARTS).index(segment.part) for segment in _SEGMENTS])
    is_own = figure.part_shares[figure.surface.vertices_near(spots), parts[rays]] > _LEAST_PART_SHARE
    is_leaving = dot(figure.surface.normals[spots.triangles], unit(spokes)[rays]) > _LEAST_FACING_COSINE
    kept = np.flatnonzero(is_own & is_leaving)
    firsts = least_by(rays[kept], along[kept], len(spokes))
    is_hit = firsts >= 0
    crossings = kept[firsts[is_hit]]
    reaches = np.ones(len(spokes))
    reaches[is_hit] = near + (far - near) * along[crossings]
    is_bare = np.zeros(len(spokes), bool)
    is_bare[is_hit] = figure.is_bare[spots.triangles[crossings]]
    return anchors + reaches[:, None] * spokes, is_hit, is_bare


def _spoke_slopes(values: Values, names: list[str], turns: Array, normals: Array) -> Array:
    """(K, S) how far each sample moves along its (S, 3) normal, in units of `_size` per unit of each parameter."""
    template = _template()
    points = template.sample.points(values)
    step = 0.01
    changes = template.spokes(points + step * template.sample.slopes(values, names)) - template.spokes(points)
    return dot(changes, np.einsum("sij,si->sj", turns, normals)) / step


def _weights(gaps: Array, is_hit: Array, is_bare: Array, regions: Array) -> tuple[Array, Array]:
    """(S,) inverse variances for (S,) gaps, which are positive where the avatar is larger; and each region's noise."""
    weights = np.zeros(len(gaps))
    noises = np.full(len(REGIONS), _HOPELESS_NOISE)
    for region in np.unique(regions[is_hit]):
        rows = np.flatnonzero(is_hit & (regions == region))
        noise = float(np.hypot(np.abs(gaps[rows]).mean(), _LEAST_NOISE))
        cauchy = cauchy_weights(gaps[rows], _OUTLIER_NOISES * noise)
        sides = np.where((gaps[rows] > 0) & ~is_bare[rows], _LOOSE_WEIGHT, 1)
        weights[rows] = cauchy * sides * _INDEPENDENT_SAMPLES / (regions == region).sum() / noise**2
        noises[region] = noise
    return weights, noises
