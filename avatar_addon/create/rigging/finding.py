"""Find how a bare mesh stands, which body it has, and where its joints are.

The file's own up is trusted, unless another way plainly shows a person, or nothing can be rigged that way.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...core.errors import AvaportError
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...humanoid.roles import ESSENTIAL, SIDES, opposite
from ...humanoid.skeletons import skeleton_of
from ...model.avatar import Avatar
from . import four_legs, joints, standing
from .chains import find_chains
from .figure import NoBodyError
from .pieces import Pieces
from .volume import Volume

_LEAST_TRIANGLES = 12  # a box
_TRIED_STANCES = 3
_FILES_UP = np.array([0.0, 0, 1])
_PLAINLY_A_PERSON = 2.25  # a stance's score; people have 2.3 to 2.6, and stocky cartoons under 2
_LIKELY_A_PERSON = 2.1
_PLAIN_LEAD = 0.3
_HARDLY_A_PERSON = 1.7

_MOST_CELLS_ALONG = 140  # the longest side
_LEAST_CELLS_HIGH = 64  # for what is far longer or wider than high
_MOST_CELLS_AT_ALL = 360
_MOST_VOXELS = 70_000  # a bulky figure gets larger cells, to bound the time
_TRIAL_CELLS_ALONG = 40  # a coarse volume tells how bulky it is
_TRIAL_FILL = 0.7  # coarse cells overstate a volume

_ALIGNED_COSINE = 0.97  # 14 degrees; marked axes that are so near to the world's become the world's
_CLEAR_TOES = 0.03  # of the height: how far both feet together must point to tell the front
_USUAL_BACK = (-0.1, 1, -0.5)  # otherwise a figure is taken to face -Y; failing that +Z, and then +X
_HALF_TURN = (-1, -1, 1)


@dataclass(frozen=True)
class Found:
    plan: Literal["humanoid", "four legs"]
    axes: Array
    """(3, 3) columns of the body's left, back and up."""
    joints: dict[str, Array]
    """(3,) by name, where the mesh is."""
    guessed: list[str] = field(default_factory=list)
    """The joints that the shape does not show."""


def find_joints(avatar: Avatar, markers: Mapping[str, Array], up: Array | None = None) -> Found:
    """Markers outrank the guess. `up` (3,) settles which way it stands."""
    pieces = Pieces(avatar) if avatar.triangle_count >= _LEAST_TRIANGLES else None
    if not pieces or not np.ptp(pieces.points, axis=0).min():
        raise AvaportError(f'"{avatar.name}" has no solid mesh to rig; give the mesh of a person or an animal.')
    marked = _marked_stance(markers)
    reasons = []
    for plan, axes in [("humanoid", marked)] if marked is not None else _attempts(pieces, up):
        try:
            found = _person(pieces, axes, may_turn=marked is None) if plan == "humanoid" else _animal(pieces, axes)
        except NoBodyError as error:
            reasons += [str(error)] if plan == "humanoid" else []
            continue
        own_markers = {name: place for name, place in markers.items() if plan == "humanoid" or name in found.joints}
        guessed = [name for name in found.guessed if name not in markers]
        return Found(found.plan, found.axes, found.joints | own_markers, guessed)
    if marked is not None and markers.keys() >= ESSENTIAL:
        return Found("humanoid", marked, dict(markers))
    raise AvaportError(
        f'"{avatar.name}" is no body that Avaport can rig: it has no four legs, and as a person {reasons[0]}. '
        "Say which way is up (--up), hold its arms a little away from the body, or mark the hips, the head and the "
        "limbs' joints (--markers)."
    )


def _attempts(pieces: Pieces, up: Array | None) -> Iterator[tuple[str, Array]]:
    """Each body plan and (3, 3) stance that is worth trying, in order."""
    stances = standing.stances(pieces.points[pieces.triangles])
    own = [each for each in stances if each.axes[:, 2] @ (_FILES_UP if up is None else up) > _ALIGNED_COSINE]
    others = [] if up is not None else [each for each in stances if all(each is not other for other in own)]
    yield "four legs", max(own, key=lambda each: each.symmetry).axes
    if others and others[0].score > max(_PLAINLY_A_PERSON, own[0].score + _PLAIN_LEAD):
        yield "humanoid", others[0].axes
    most_symmetric = max(each.symmetry for each in stances)
    lying_animals = [("four legs", each.axes) for each in others if each.symmetry > most_symmetric - standing.SAME]
    if own[0].score < _HARDLY_A_PERSON:
        yield from lying_animals
    yield from (("humanoid", each.axes) for each in own)
    if own[0].score >= _HARDLY_A_PERSON:
        yield from lying_animals
    yield from (("humanoid", each.axes) for each in others[:_TRIED_STANCES] if each.score > _LIKELY_A_PERSON)


def _animal(pieces: Pieces, axes: Array) -> Found:
    corners = pieces.points[pieces.triangles]
    if axes[:, 1] @ _USUAL_BACK < 0:
        axes = axes * _HALF_TURN
    coarse = Volume.of(corners @ axes, _step_for(corners @ axes) * 2)
    if four_legs.faces_backwards(coarse):  # this also refuses most shapes, and quickly
        axes = axes * _HALF_TURN
    found = four_legs.joints_in(volume_of(corners @ axes))
    return Found("four legs", axes, {name: axes @ joint for name, joint in found.items()})


def _person(pieces: Pieces, axes: Array, *, may_turn: bool) -> Found:
    """Props, a tail and wings would pull the joints their way, so the body is measured without them."""
    points = pieces.points @ axes
    is_prop = pieces.props(axes, standing.middle_of(points))[pieces.triangles[:, 0]]
    volume = volume_of(points[pieces.triangles[~is_prop]])
    found, guessed = joints.joints_in(volume)
    if guessed and is_prop.any():  # they were its arms, in a lopsided pose
        volume = volume_of(points[pieces.triangles])
        found, guessed = joints.joints_in(volume)
    if chains := find_chains(volume, skeleton_of(found)):
        found, guessed = joints.joints_in(volume.without(np.concatenate([chain.voxels for chain in chains])))
    if may_turn and _faces_backwards(found, axes, np.ptp(points[:, 2])):
        found = {opposite(role): joint * _HALF_TURN for role, joint in found.items()}
        guessed = [opposite(role) for role in guessed]
        axes = axes * _HALF_TURN
    return Found("humanoid", axes, {role: axes @ joint for role, joint in found.items()}, guessed)


def _faces_backwards(found: dict[str, Array], axes: Array, height: float) -> bool:
    """By the way that its toes point, or else by the way that figures usually face."""
    toes_back = sum(found[side + "ToesEnd"][1] - found[side + "Foot"][1] for side in SIDES)
    if abs(toes_back) < _CLEAR_TOES * height:
        return bool(axes[:, 1] @ _USUAL_BACK < 0)
    return bool(toes_back > 0)


def _step_for(corners: Array) -> float:
    sides = np.ptp(corners, axis=(0, 1))
    size = float(sides.max())
    return max(min(size / _MOST_CELLS_ALONG, float(sides[2]) / _LEAST_CELLS_HIGH), size / _MOST_CELLS_AT_ALL)


def volume_of(corners: Array) -> Volume:
    """Of upright (T, 3, 3) triangles, as fine as can be afforded."""
    step = _step_for(corners)
    trial = Volume.of(corners, step * _MOST_CELLS_ALONG / _TRIAL_CELLS_ALONG)
    affordable_step = trial.step * np.cbrt(_TRIAL_FILL * trial.cells.sum() / _MOST_VOXELS)
    return Volume.of(corners, max(step, affordable_step))


def _marked_stance(markers: Mapping[str, Array]) -> Array | None:
    """(3, 3) columns of left, back and up, if both shoulders and both feet are marked."""
    if not markers.keys() >= {"leftUpperArm", "rightUpperArm", "leftFoot", "rightFoot"}:
        return None
    left = markers["leftUpperArm"] - markers["rightUpperArm"]
    shoulders = markers["leftUpperArm"] + markers["rightUpperArm"]
    feet = markers["leftFoot"] + markers["rightFoot"]
    up: Array = shoulders - feet
    axes = rotations.nearest_rotation(np.column_stack([unit(left), unit(np.cross(up, left)), unit(up)]))
    is_aligned = np.abs(axes).max(axis=0).min() > _ALIGNED_COSINE
    return axes.round() if is_aligned else axes
