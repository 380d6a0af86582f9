"""Bring cloth out over all the layers that a body wears already.

The nearest surface would not do, since cloth between the skin and a shirt is outside its nearest. So each point looks
away from the skeleton, and goes beyond the last surface of its own limb that faces that way.
"""

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.polylines import from_segments
from ...geometry.smoothing import blurred
from ...geometry.surface import Surface
from ...humanoid.measuring import HEAD, extent
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import ARM, LEG, PARENTS, SIDES, is_finger
from ...model.mesh import Mesh
from ..springs.finding import bone_segments
from .wearer import GAP, Cloth, Wearer

_REACH = 0.04  # in the wearer's heights
_LEAST_FACING_COSINE = 0.3
_DIRECTION_BLUR_ROUNDS = 2
_LIFTS = 3
_LIFT_BLUR_ROUNDS = 2
_SKULL_MIDDLE = 0.5  # from the head's joint to the crown


def over_all_layers(cloth: Cloth, start: Array, wearer: Wearer) -> Array:
    """(N, 3) its points, lifted from (N, 3) `start`."""
    humanoid = wearer.humanoid
    outwards, cloth_limbs = _away_from_bones(start, humanoid)
    outwards = unit(blurred(outwards, cloth.neighbours, _DIRECTION_BLUR_ROUNDS))

    body = wearer.surface
    reach = _REACH * wearer.height
    rows, spots, fractions = body.cast(start, reach * outwards)
    body_limbs = _limbs_of_bones(humanoid)[wearer.mesh.skin.bones[body.vertices_near(spots), 0]]
    cosines = dot(body.normals[spots.triangles], outwards[rows])
    is_own_limb = body_limbs == cloth_limbs[rows]
    is_at_hips = np.isin(body_limbs, ["trunk", "leftLeg", "rightLeg"]) & (cloth_limbs[rows] == "trunk")
    is_at_hips |= (body_limbs == "trunk") & np.isin(cloth_limbs[rows], ["leftLeg", "rightLeg"])
    is_on_shoulder = (outwards[rows] @ humanoid.axes[:, 2] > _LEAST_FACING_COSINE) & (body_limbs != "head")
    is_layer = (is_own_limb | is_at_hips | is_on_shoulder) & (cosines > _LEAST_FACING_COSINE)
    needs = np.zeros(len(cloth.points))
    np.maximum.at(needs, rows[is_layer], fractions[is_layer] * reach + GAP * wearer.height)
    lifts = needs[:, None]
    for _ in range(_LIFTS):  # the neighbours come along, so that no spike forms
        lifts = np.maximum(needs[:, None], blurred(lifts, cloth.neighbours, _LIFT_BLUR_ROUNDS))
    return np.asarray(start + lifts * outwards)


def faces_inwards(points: Array, normals: Array, bones: Array, humanoid: Humanoid) -> Array:
    """(N,) which of (N, 3) points look at the limb of their (N,) bones, as a lining does. They would draw cloth in."""
    outwards, _ = _away_from_bones(points, humanoid, _limbs_of_bones(humanoid)[bones])
    return dot(normals, outwards) < -_LEAST_FACING_COSINE


def without_linings(mesh: Mesh, humanoid: Humanoid) -> Mesh:
    """As triangles."""
    mesh = mesh.triangulated()
    surface = Surface(mesh.shaped(), mesh.corners.reshape(-1, 3))
    bones = mesh.skin.bones[surface.triangles[:, 0], 0]
    is_lining = faces_inwards(surface.corners.mean(axis=1), surface.normals, bones, humanoid)
    return mesh.with_faces(np.flatnonzero(~is_lining))


def _away_from_bones(points: Array, humanoid: Humanoid, limbs: Array | None = None) -> tuple[Array, Array]:
    """(N, 3) unit vectors to (N, 3) points from the nearest bone, of their (N,) limbs if given. Also its limb (N,)."""
    roles, starts, ends = bone_segments(humanoid)
    is_large = np.array([not is_finger(role) and role not in HEAD for role in roles])
    head = humanoid.at("head")
    up = humanoid.axes[:, 2]
    skull = head + _SKULL_MIDDLE * (extent(humanoid)[1] - head @ up) * up
    bone_limbs = np.array([*map(_limb_of, np.array(roles)[is_large].tolist()), "head"])
    starts = np.vstack([starts[is_large], head])
    ends = np.vstack([ends[is_large], skull])
    distances = np.array([length(from_segments(points, *bone)) for bone in zip(starts, ends, strict=True)])
    if limbs is not None:
        distances[bone_limbs[:, None] != limbs] = np.inf
    nearest = distances.argmin(axis=0)
    return unit(from_segments(points, starts[nearest], ends[nearest])), bone_limbs[nearest]


def _limbs_of_bones(humanoid: Humanoid) -> Array:
    """(B,) as `_limb_of` names them."""
    limbs = np.full(len(humanoid.heads), "trunk", object)
    for role in humanoid.roles:
        limbs[humanoid.region(role)] = _limb_of(role)
    return limbs.astype(str)


def _limb_of(role: str) -> str:
    """Such as leftArm or rightLeg; or head, or trunk."""
    above: str | None = role
    while above:
        for side in SIDES:
            if above in {side + ARM[0], side + LEG[0]}:
                return above.replace("Upper", "")
        if above == "head":
            return above
        above = PARENTS[above]
    return "trunk"
