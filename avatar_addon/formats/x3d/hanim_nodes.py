"""What the parts of the H-Anim reader tell one another."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ...geometry.arrays import Array
from ...model.clip import FaceAction, ShapeTrack
from ..xml_text import Element
from .fields import SHOWN_LETTERS

KeysByDisplacer: TypeAlias = dict[Element, list[tuple[str, str]]]
"""For each HAnimDisplacer, the shape keys that it became: the name of the mesh, and that of the key."""


@dataclass(frozen=True)
class Bone:
    """A joint, or another transform that is animated."""

    node: Element
    parent: int
    """-1 for a root."""
    above: Array
    """(4, 4) from the node's parent to the world, at rest."""
    local: Array
    """(4, 4) from the node to its parent, at rest."""

    @property
    def name(self) -> str:
        return name_of(self.node)


@dataclass(frozen=True)
class PlacedShape:
    """One use of a Shape."""

    shape: Element
    matrix: Array
    """(4, 4) to the world, at rest."""
    bone: int
    """The nearest one above it, or -1."""
    owner: Element
    """The segment, joint, humanoid or group whose mesh it belongs to."""
    in_skin: bool


class Track(NamedTuple):
    """One field of a bone's node over time."""

    values: Array
    """(F, 3) translations or scales, or (F, 4) quaternions, as in a `Pose`."""
    stepped: bool = False


@dataclass
class Take:
    """A clip in X3D's terms."""

    name: str
    frames: Array
    """(F,) at the avatar's frame rate."""
    tracks: dict[tuple[int, int], Track] = field(default_factory=dict)
    """By bone, and by `TRANSLATION`, `ROTATION` or `SCALE`."""
    shapes: list[ShapeTrack] = field(default_factory=list)
    face_actions: tuple[FaceAction, ...] = ()


def name_of(node: Element) -> str:
    name = node.get("name", "").strip()
    defined_as = node.get("DEF", "").strip().removeprefix("hanim_")
    return name or defined_as or node.tag


def description_of(node: Element) -> str:
    """Short enough to be a clip's name; empty if it has none."""
    return node.get("description", "").strip()[:SHOWN_LETTERS]
