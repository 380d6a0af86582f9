"""What the parts of the H-Anim reader tell one another."""

from dataclasses import dataclass

from ...geometry.arrays import Array
from ..xml_text import Element


@dataclass(frozen=True)
class Bone:
    """A joint, or another transform that is animated."""

    node: Element
    parent: int
    above: Array
    """(4, 4) from the node's parent to the world, at rest."""
    local: Array
    """(4, 4) from the node to its parent, at rest."""

    @property
    def name(self) -> str:
        return name_of(self.node)


def name_of(node: Element) -> str:
    return node.get("name", "").strip() or node.get("DEF", "").strip().removeprefix("hanim_") or node.tag
