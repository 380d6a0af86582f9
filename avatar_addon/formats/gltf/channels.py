"""A glTF's animation channels: their keys as the file has them, and their values at any time."""

import re
from dataclasses import dataclass

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.clip import brackets
from .document import Document
from .entries import LONGEST_QUOTED_KEY, Entry
from .nodes import Nodes
from .terms import TRANSFORM_PATHS

VISIBLE = "extensions/KHR_node_visibility/visible"
"""The path of a channel that shows and hides its node."""
_NODE_POINTER = re.compile(
    rf"/nodes/(?P<node>[0-9]{{1,9}})/(?:(?P<path>[a-z]+|{VISIBLE})|weights/(?P<target>[0-9]{{1,9}}))"
)
_WIDTHS = {"translation": 3, "rotation": 4, "scale": 3, "weights": 1, VISIBLE: 1}
"""Of the output accessor, for each path that is read."""
_NUMBERS_PER_POSE = 10
"""A bone's translation, rotation and scale."""
_IN_TANGENT, _VALUE, _OUT_TANGENT = range(3)
"""The rows of a cubic key."""
_W_FIRST = [3, 0, 1, 2]
_TICKS_PER_SECOND = 100
"""`brackets` counts in frames and allows a thousandth of one, which would be too much of a second."""
_STILL_FRACTION = 1e-5
"""A key that differs from its node's own value by less than this fraction of that value is only rounded otherwise."""
_LEAST_MAGNITUDE = 0.1
"""Leaves room for rounding where a node's own value is zero."""


@dataclass(frozen=True)
class Channel:
    """K keys of W numbers each, for one property of one node, in its parent's space."""

    node: int
    path: str
    seconds: Array
    """(K,) ascending."""
    values: Array
    """(K, 3, W) for a cubic one, with each value between its tangents; else (K, 1, W). Quaternions begin with W."""
    stepped: bool
    first_target: int = 0
    """The morph target of the first number, in a channel of weights."""

    @property
    def is_cubic(self) -> bool:
        return self.values.shape[1] > 1

    @property
    def key_values(self) -> Array:
        """(K, W) without the tangents."""
        return self.values[:, _VALUE if self.is_cubic else 0]

    def at(self, seconds: Array) -> Array:
        """(F, W) its values at (F,) times. The ends hold, and rotations are unit quaternions."""
        if self.is_cubic:
            return self._normalised(self._cubic_at(seconds))
        keys = self.key_values
        if not np.array_equal(self.seconds, seconds) and (keys != keys[0]).any():
            return self._linear_at(seconds)
        if len(keys) != len(seconds):
            keys = keys[:1].repeat(len(seconds), axis=0)
        return self._normalised(keys)

    def _normalised(self, values: Array) -> Array:
        return unit(values) if self.path == "rotation" else values

    def _intervals(self, seconds: Array) -> tuple[Array, Array, Array]:
        """For (F,) times: the (F,) keys before and after each, and (F, 1) how far it is from one to the other."""
        before, after, fractions = brackets(self.seconds * _TICKS_PER_SECOND, seconds * _TICKS_PER_SECOND)
        if self.stepped:
            fractions = np.zeros_like(fractions)
        return before, after, fractions[:, None]

    def _linear_at(self, seconds: Array) -> Array:
        before, after, t = self._intervals(seconds)
        start = self.key_values[before]
        end = self.key_values[after]
        if self.path != "rotation":
            return np.asarray(start + (end - start) * t)
        return rotations.slerp(unit(start), unit(end), t[:, 0])

    def _cubic_at(self, seconds: Array) -> Array:
        """A Hermite spline: a smooth step from one value to the next, plus what the tangents add."""
        before, after, t = self._intervals(seconds)
        start = self.values[before]
        end = self.values[after]
        span = (self.seconds[after] - self.seconds[before])[:, None]
        smooth_step = start[:, _VALUE] + (end[:, _VALUE] - start[:, _VALUE]) * t * t * (3 - 2 * t)
        slopes = (1 - t) * start[:, _OUT_TANGENT] - t * end[:, _IN_TANGENT]
        return np.asarray(smooth_step + span * t * (1 - t) * slopes)


def read_channels(nodes: Nodes, report: Report) -> dict[str, list[Channel]]:
    """Those that move the scene's nodes, by the name of their animation. One that has none is left out."""
    document = nodes.document
    limits.CLIPS.check(document.root.count("animations"), document.quoted_path)
    animations = document.root.rows("animations")
    names = distinct([entry.name() or f"Anim_{index}" for index, entry in enumerate(animations)])
    in_scene = set(nodes.order)
    found: dict[str, list[Channel]] = {}
    poses = 0
    for name, animation in zip(names, animations, strict=True):
        lost: dict[str, None] = {}  # a set that keeps its order
        for entry in animation.rows("channels"):
            target = entry.table("target")
            node, path, first_target = _aim_of(target, len(nodes.entries))
            if node is None or path not in _WIDTHS:
                lost[path[: 2 * LONGEST_QUOTED_KEY]] = None
                entry.ignore()
            elif node in in_scene:
                sampler = animation.row("samplers", entry.required_index("sampler", animation.count("samplers")))
                channel = _read_channel(document, node, path, sampler, first_target)
                found.setdefault(name, []).append(channel)
                poses += channel.values.size // _NUMBERS_PER_POSE
                limits.POSES.check(poses, document.quoted_path)
            else:
                entry.ignore()
        for sampler in animation.rows("samplers"):
            sampler.ignore()  # its channel tells whether it is carried
        if lost:
            report.warn(f'What the clip "{name}" does to {listed(lost)} is not carried, since it moves no node.')
    return found


def moving_nodes(nodes: Nodes, animations: dict[str, list[Channel]]) -> set[int]:
    """Those that a clip takes away from their own transform. Exporters also key nodes that stay where they are."""
    moving: set[int] = set()
    for channels in animations.values():
        for channel in channels:
            if channel.path in TRANSFORM_PATHS and channel.node not in moving and _moves_its_node(channel, nodes):
                moving.add(channel.node)
    return moving


def _aim_of(target: Entry, node_count: int) -> tuple[int | None, str, int]:
    """A channel's node, path and first morph target. For a pointer to anything else, the path is that pointer."""
    path = target.text("path")
    extension = target.extension("KHR_animation_pointer")
    if not extension:
        return target.index("node", "nodes"), path, 0
    target.ignore("node")
    pointer = extension.text("pointer")
    match = _NODE_POINTER.fullmatch(pointer)
    if not match:
        return None, pointer, 0
    node = int(match["node"])
    require(node < node_count, f"{extension.place} points at a node that is not there")
    return node, match["path"] or "weights", int(match["target"] or 0)


def _read_channel(document: Document, node: int, path: str, sampler: Entry, first_target: int) -> Channel:
    interpolation = sampler.choice("interpolation", ("LINEAR", "STEP", "CUBICSPLINE"), "LINEAR")
    rows_per_key = 3 if interpolation == "CUBICSPLINE" else 1
    seconds = document.floats(sampler, "input", 1).ravel()
    values = document.floats(sampler, "output", _WIDTHS[path])
    require(len(seconds) and (np.diff(seconds) >= 0).all(), f"the times of {sampler.place} do not ascend")
    values_per_time, left_over = divmod(len(values), len(seconds) * rows_per_key)
    is_counted_right = values_per_time >= 1 if path == "weights" else values_per_time == 1  # a weight for each target
    require(is_counted_right and not left_over, f"{sampler.place} has not one value for each time")
    values = values.reshape(len(seconds), rows_per_key, -1)
    if path == "rotation":
        values = values[..., _W_FIRST]
    stepped = interpolation == "STEP" or path == VISIBLE
    return Channel(node, path, seconds, values, stepped, first_target)


def _moves_its_node(channel: Channel, nodes: Nodes) -> bool:
    own = nodes.transforms[channel.node][TRANSFORM_PATHS.index(channel.path)]
    values = channel.key_values
    if channel.path == "rotation":  # a quaternion and its negative are the same turn
        values = values * np.sign(values @ own)[:, None]
    magnitude = max(_LEAST_MAGNITUDE, *np.abs(own))
    has_tangents = channel.is_cubic and channel.values[:, [_IN_TANGENT, _OUT_TANGENT]].any()
    return bool(has_tangents or np.abs(values - own).max() > _STILL_FRACTION * magnitude)
