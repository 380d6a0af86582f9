"""The streams of each version of the format. A released version's entry is frozen: a change needs a new one."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core.steps import Progress
from ..model.avatar import Avatar
from .avatar import Streams, decode_avatar


@dataclass(frozen=True)
class StreamSet:
    geometry: tuple[str, ...]
    """The streams of the geometry item, in order."""
    decode: Callable[[Streams, Avatar, Progress], Avatar]


_VERSION_1 = StreamSet(("skeleton", "connectivity", "positions", "corners", "skin", "shape_keys"), decode_avatar)
STREAM_SETS = {1: _VERSION_1, 2: _VERSION_1}
"""Version 2 has the same streams. The kernel is told the version, since some predictions differ."""
