"""What an avatar is like, in the vocabulary of the MPEG-V avatar proposal."""

from dataclasses import dataclass, field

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
class Characteristics:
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
