"""Who made the avatar, and on what terms."""

from dataclasses import dataclass, field

from .component import Component


@dataclass(frozen=True)
class Credits(Component):
    terms: dict[str, str] = field(default_factory=dict)
