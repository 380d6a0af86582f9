"""Who made the avatar, and on what terms."""

from dataclasses import dataclass, field, replace
from typing import Self

from .component import Component

THIRD_PARTIES = "thirdPartyLicenses"
"""The term for the credits of what was added to the avatar. The name is VRM's, so that its apps show them."""


@dataclass(frozen=True)
class Credits(Component):
    terms: dict[str, str] = field(default_factory=dict)

    def merged(self, other: Self, source: str) -> Self:
        """The other's terms cover only what came from it, so they become one notice under its name."""
        stated = {term: text for term, text in other.terms.items() if text}
        if stated.items() <= self.terms.items():
            return self
        inherited = stated.pop(THIRD_PARTIES, "").splitlines()
        notices = self.terms.get(THIRD_PARTIES, "").splitlines()
        if stated:
            details = ", ".join(f"{term}: {text}" for term, text in stated.items())
            notices.append(f"{source} ({details})")
        each_once = dict.fromkeys(notices + inherited)
        return replace(self, terms=self.terms | {THIRD_PARTIES: "\n".join(each_once)})
