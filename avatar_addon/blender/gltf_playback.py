"""Make the actions of an imported glTF play as the format says.

Blender mixes a quaternion's four numbers, which lags and then hurries in a wide turn. So such turns get more keys.
It also starts an action at its first key, where a viewer starts at 0 and waits.
This uses mathutils, and none of Avaport's own mathematics, since `verify` relies on it.
"""

import math
from collections import defaultdict
from itertools import pairwise

import bpy
from bpy import types
from mathutils import Quaternion

from ..model.components.first_keys import LATEST_FIRST_KEY_SECONDS
from . import compat

_WIDEST_TURN = math.radians(8)
"""Over this angle the two ways differ by under a thousandth of a degree."""


def play_as_viewers_do() -> None:
    render = bpy.context.scene.render
    for action in bpy.data.actions:
        first = action.frame_range[0]
        last = action.frame_range[1]
        if first * render.fps_base / render.fps > LATEST_FIRST_KEY_SECONDS:
            action.use_frame_range = True
            action.frame_start = 0
            action.frame_end = last
        for slot in compat.slots(action):
            by_path = defaultdict(list)
            for curve in compat.slot_curves(action, slot):
                if curve.data_path.endswith("rotation_quaternion"):
                    by_path[curve.data_path].append(curve)
            for components in by_path.values():
                _add_keys(sorted(components, key=lambda curve: curve.array_index))


def _add_keys(components: list[types.FCurve]) -> None:
    """The four curves of one quaternion have their keys on the same frames."""
    keys = [
        (points[0].co.x, Quaternion([point.co.y for point in points]))
        for points in zip(*(curve.keyframe_points for curve in components), strict=True)
        if points[0].interpolation == "LINEAR"
    ]
    for (start_frame, start), (end_frame, end) in pairwise(keys):
        angle = 2 * math.acos(min(1.0, abs(start.dot(end))))
        parts = math.ceil(angle / _WIDEST_TURN)
        for part in range(1, parts):
            frame = start_frame + (end_frame - start_frame) * part / parts
            between = start.slerp(end, part / parts)
            for curve, value in zip(components, between, strict=True):  # type: ignore[call-overload]
                curve.keyframe_points.insert(frame, value, options={"FAST"}).interpolation = "LINEAR"
    for curve in components:
        curve.update()
