"""What an avatar is like, in the vocabulary of the MPEG-V avatar proposal."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from .component import BoneEdit, ClipEdit, Component, MeshEdit

APPEARANCE_GROUPS = (
    *("Body", "Head", "Eyes", "Ears", "Nose", "MouthLip", "Skin", "Facial", "Nail", "BodyLook", "Hair"),
    *("EyeBrows", "FacialHair", "Clothes"),
)
ANIMATION_GROUPS = (
    *("Idle", "Greeting", "Dance", "Walk", "Moves", "Fighting", "Hearing", "Smoke", "Congratulations"),
    *("CommonActions", "SpecificActions", "FacialExpression", "BodyExpression"),
)
KEPT_SECTIONS = ("CommunicationSkills", "Personality", "HapticProperties", "Extra")


@dataclass(frozen=True)
class Label:
    """One of the avatar's own names, under a term that worlds share."""

    group: str
    term: str
    name: str


@dataclass(frozen=True)
class Characteristics(Component):
    identifier: int = 1
    name: str = ""
    gender: str = ""
    family: int | None = None
    appearance: dict[str, dict[str, str]] = field(default_factory=dict)
    """Group, then parameter, then its value as text. Lengths are in metres."""
    clips: tuple[Label, ...] = ()
    bones: tuple[Label, ...] = ()
    face: tuple[Label, ...] = ()
    kept: tuple[str, ...] = ()
    """Whole elements named in `KEPT_SECTIONS`, as XML. They pass through unread."""

    def follow_bones(self, edit: BoneEdit) -> Self:
        return replace(self, bones=_renamed(self.bones, edit.kept))

    def follow_meshes(self, edit: MeshEdit) -> Self:
        names: dict[str, str] = {}
        for (_, old_key), (_, new_key) in edit.keys.items():
            names.setdefault(old_key, new_key)  # the first mesh's key counts
        return replace(self, face=_renamed(self.face, names))

    def follow_clips(self, edit: ClipEdit) -> Self:
        return replace(self, clips=_renamed(self.clips, edit.kept))

    def merged(self, other: Self, source: str) -> Self:
        """It is still the same person, with more clips."""
        labelled = {label.name for label in self.clips}
        added = [label for label in other.clips if label.name not in labelled]
        return replace(self, clips=(*self.clips, *added))


def _renamed(labels: tuple[Label, ...], names: Mapping[str, str]) -> tuple[Label, ...]:
    return tuple(replace(label, name=names[label.name]) for label in labels if label.name in names)
