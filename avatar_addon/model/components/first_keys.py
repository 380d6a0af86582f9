"""When the clips of a glTF have their first keys, where that is just after 0.

Exporters count frames from 1, so the first key of many clips comes one frame late. That is no part of the motion:
Blender leaves it out of the clip's length. A glTF gets it back, so that a viewer plays it in step with its source.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from .component import ClipEdit, Component

LATEST_FIRST_KEY_SECONDS = 0.05
"""One frame at 20 a second. A clip whose first key comes later is meant to wait, and starts at 0."""


@dataclass(frozen=True)
class FirstKeys(Component):
    seconds: Mapping[str, float] = field(default_factory=dict)
    """By the clip's name."""

    def follow_clips(self, edit: ClipEdit) -> Self:
        whole = [name for name in self.seconds if name in edit.kept and name not in edit.cuts]
        return replace(self, seconds={edit.kept[name]: self.seconds[name] for name in whole})
