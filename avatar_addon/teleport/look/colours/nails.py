"""Where the nails are: on the back of each finger's last joint, towards its tip."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import TINY, Array, unit
from ....geometry.signals import fade
from ....humanoid.roles import FINGERS, SIDE_SIGNS
from .paintwork import POINT, Paintwork

# Shares of the way from the joint to the tip.
_ZONE_FADE = (0.25, 0.4)
_CORE = (0.62, 0.9)
_ROOT = 0.3
_BACK_FADE = (-0.1, 0.3)
"""The cosine between straight up from the back of the finger and the way from its axis to a point."""
_CORE_COSINE = 0.85


@dataclass(frozen=True)
class Fingertip:
    triangles: Array
    """(T,)"""
    start: Array
    """(3,) on its axis, level with the joint."""
    reach: Array
    """(3,) from there to its end."""
    back: Array | None
    """(3,) where its nail faces. None for a thumb, which may be turned any way."""

    def _place(self, points: Array) -> tuple[Array, Array]:
        """(N,) each: the share of the way to the tip, and the cosine with the back."""
        along = (points - self.start) @ self.reach / max(self.reach @ self.reach, TINY)
        outwards = unit(points - self.start - np.outer(along, self.reach))
        return along, np.ones(len(points)) if self.back is None else outwards @ self.back

    def zone(self, points: Array) -> Array:
        """(N,) from 0 to 1: where among (N, 3) points the nail may be."""
        along, cosines = self._place(points)
        return fade(along, *_ZONE_FADE) * fade(cosines, *_BACK_FADE)

    def nail_and_skin(self, points: Array) -> tuple[Array, Array]:
        """(N,) masks of what is surely nail, and of the skin just behind it."""
        along, cosines = self._place(points)
        is_on_back = (cosines > _CORE_COSINE) & (self.back is not None)
        return is_on_back & (along > _CORE[0]) & (along < _CORE[1]), is_on_back & (along < _ROOT)


def find_fingertips(paintwork: Paintwork) -> list[Fingertip]:
    """Of hands that have at least two fingers beside the thumb."""
    humanoid = paintwork.humanoid
    joints = humanoid.avatar.skeleton.heads @ humanoid.axes
    at = {role: joints[bone] for role, bone in humanoid.roles.items()}
    tips = []
    for side, sign in SIDE_SIGNS.items():
        knuckles = [at[role] for finger in FINGERS if finger != "Thumb" and (role := f"{side}{finger}Proximal") in at]
        if len(knuckles) < 2:
            continue
        across = knuckles[-1] - knuckles[0]
        for finger in FINGERS:
            role = f"{side}{finger}Distal"
            triangles = paintwork.on(role)
            if not paintwork.areas[triangles].any():
                continue
            middle = np.average(paintwork.centres[triangles], axis=0, weights=paintwork.areas[triangles])
            before = at.get(f"{side}{finger}{FINGERS[finger][-2]}", at[side + "Hand"])
            direction = unit(unit(middle - at[role]) + unit(at[role] - before))
            start = middle - ((middle - at[role]) @ direction) * direction
            reach = ((paintwork.corners[POINT][triangles] - start) @ direction).max() * direction
            back = None if finger == "Thumb" else sign * unit(np.cross(direction, across))
            tips.append(Fingertip(triangles, start, reach, back))
    return tips
