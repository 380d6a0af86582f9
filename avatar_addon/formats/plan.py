"""A composed message in full: its staging, camera, timing and captions. The preview and the video both follow it.

Lengths are in metres, angles in degrees, and times in seconds from a part's start. X runs to the viewer's right, Y away
from the viewer, and Z up.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shot:
    """An orthographic camera before the stage, with a square picture."""

    centre: tuple[float, float, float]
    side: float
    pitch: float
    """Downwards."""


@dataclass(frozen=True)
class Caption:
    start: float
    end: float
    text: str
    """With its line breaks."""


@dataclass(frozen=True)
class Speech:
    words: str
    language: str
    voice: str | None
    """None for the avatar's English one."""
    start: float
    seconds: float
    """The voice is paced to take so long."""


@dataclass(frozen=True)
class PartPlan:
    actor: int
    """Its number among the places."""
    seconds: float
    speech: Speech | None
    captions: list[Caption]
    gestures: list[tuple[float, str]]
    """When each of the starter set begins, and its name. It plays once."""
    looks: list[tuple[float, float]]
    """For each actor: to its left, and down."""
    posing_shot: Shot
    """It holds all that the actor's hands can reach, for while they are dragged."""


@dataclass(frozen=True)
class Plan:
    places: list[tuple[float, float]]
    """Each actor's X, and its turn to its own left, in the order in which they first act. They keep these places."""
    shot: Shot
    parts: list[PartPlan]
    notices: list[str]
    """What the sender should know before sending."""
