"""Write a clip as X3D plays one: a TimeSensor, interpolators, and the routes that join them to their targets."""

from typing import Any

from ...geometry.arrays import Array
from ...model.clip import Clip
from ..xml_text import Element, escape
from .fields import add, add_notes

_INTERPOLATORS = {
    "translation": "PositionInterpolator",
    "rotation": "OrientationInterpolator",
    "scale": "PositionInterpolator",
    "weight": "ScalarInterpolator",
}
"""By the field that they drive."""


class Timeline:
    """A Group that holds one clip. Add its interpolators, and then its routes."""

    def __init__(self, scene: Element, clip: Clip, name: str, fps: float, *, plays: bool, **notes: Any) -> None:
        """`name` is the sensor's DEF. The `notes` go on the sensor, after the clip's name and frames."""
        span = clip.span or 1  # a cycle must take some time, also for a single pose
        self.name = name
        self.keys = (clip.frames - clip.frames[0]) / span
        """(F,) the clip's frames as fractions of the cycle."""
        self.group = add(scene, "Group")
        self._routes: list[tuple[str, str, str]] = []
        """Each interpolator, its target, and the target's field."""
        sensor = add(
            self.group,
            "TimeSensor",
            DEF=name,
            description=escape(clip.name),
            cycleInterval=span / fps,
            loop=True,
            enabled=plays,
        )
        add_notes(sensor, name=clip.name, frames=clip.frames, **notes)

    @property
    def interpolator_count(self) -> int:
        return len(self._routes)

    def add_interpolator(self, name: str, target: str, field: str, keys: Array, values: Array) -> Element:
        """Drive a field of the node whose DEF is `target`, with (K, ...) values at (K,) fractions of the cycle."""
        self._routes.append((name, target, field))
        return add(self.group, _INTERPOLATORS[field], DEF=name, key=keys, keyValue=values)

    def add_routes(self) -> None:
        for name, target, field in self._routes:
            self._add_route(self.name, "fraction_changed", name, "set_fraction")
            self._add_route(name, "value_changed", target, "set_" + field)

    def _add_route(self, start: str, start_field: str, end: str, end_field: str) -> None:
        add(self.group, "ROUTE", fromNode=start, fromField=start_field, toNode=end, toField=end_field)
