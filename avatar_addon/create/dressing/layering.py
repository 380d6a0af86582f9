"""Bring cloth out over all the layers that a body wears already.

The nearest surface would not do, since cloth between the skin and a shirt is outside its nearest. So each point looks
away from the skeleton, and goes beyond the last surface of its own limb that faces that way.
"""

import numpy as np

from ...animation.swinging import from_segments
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.smoothing import blurred
from ...humanoid.measuring import HEAD, extent
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import ARM, LEG, PARENTS, SIDES, is_finger
from ..springs.finding import bone_segments
from .wearer import GAP, Cloth, Wearer

_REACH = 0.04  # in the wearer's heights
_LEAST_FACING_COSINE = 0.3
_DIRECTION_BLUR_ROUNDS = 2
_LIFTS = 3
_LIFT_BLUR_ROUNDS = 2
_SKULL_MIDDLE = 0.5  # from the head's joint to the crown


def over_all_layers(cloth: Cloth, wearer: Wearer) -> Array:
    """(N, 3) its points."""
    humanoid = wearer.humanoid
    outwards, roles = _away_from_bones(cloth.points, humanoid)
    outwards = unit(blurred(outwards, cloth.neighbours, _DIRECTION_BLUR_ROUNDS))
    limb_of_bone = np.full(len(humanoid.heads), "trunk", object)
    for role in humanoid.roles:
        limb_of_bone[humanoid.region(role)] = _limb_of(role)
    cloth_limbs = np.array([_limb_of(role) for role in roles], object)

    body = wearer.surface
    reach = _REACH * wearer.height
    rows, spots, fractions = body.cast(cloth.points, reach * outwards)
    body_limbs = limb_of_bone[wearer.mesh.skin.bones[body.vertices_near(spots), 0]]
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
    return np.asarray(cloth.points + lifts * outwards)


def _away_from_bones(points: Array, humanoid: Humanoid) -> tuple[Array, list[str]]:
    """(N, 3) unit vectors from the nearest bone to (N, 3) points, and that bone's role for each."""
    roles, starts, ends = bone_segments(humanoid)
    is_large = np.array([not is_finger(role) and role not in HEAD for role in roles])
    head = humanoid.at("head")
    up = humanoid.axes[:, 2]
    skull = head + _SKULL_MIDDLE * (extent(humanoid)[1] - head @ up) * up
    large_roles = [*np.array(roles)[is_large].tolist(), "head"]
    offsets = from_segments(points[:, None], np.vstack([starts[is_large], head]), np.vstack([ends[is_large], skull]))
    nearest = length(offsets).argmin(axis=1)
    return unit(offsets[np.arange(len(points)), nearest]), [large_roles[each] for each in nearest]


def _limb_of(role: str) -> str:
    above: str | None = role
    while above:
        for side in SIDES:
            if above in {side + ARM[0], side + LEG[0]}:
                return above.replace("Upper", "")
        if above == "head":
            return above
        above = PARENTS[above]
    return "trunk"
