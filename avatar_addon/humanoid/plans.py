"""Body plans: the roles that one kind of body has. Clips pass only between bodies of one plan.

A leg is named by the start that its roles share, such as "left" or "leftFront".
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from .roles import ESSENTIAL, LEG, PARENTS, SIDES

FRONT_LEGS = tuple(side + "Front" for side in SIDES)
BACK_LEGS = tuple(side + "Back" for side in SIDES)
_MOST_TAIL_BONES = 64
TAIL = tuple(f"tail{number}" for number in range(1, _MOST_TAIL_BONES + 1))
FOUR_LIMBS = tuple(leg + part for leg in (*FRONT_LEGS, *BACK_LEGS) for part in LEG)


@dataclass(frozen=True, eq=False)
class BodyPlan:
    words: str
    """As in "it is a humanoid"."""
    parents: dict[str, str | None]
    """Every role, parents first."""
    essential: frozenset[str]
    legs: tuple[str, ...]
    hind_legs: tuple[str, ...]
    """Those on the hips."""


def _four_legged_parents() -> dict[str, str | None]:
    chains: list[tuple[str | None, ...]] = [(None, "hips", "spine", "chest", "neck", "head", "jaw")]
    for carrier, legs in (("chest", FRONT_LEGS), ("hips", BACK_LEGS)):
        for leg in legs:
            chains.append((carrier, *(leg + part for part in (*LEG, "Toes"))))
    chains.append(("hips", *TAIL))
    return {role: parent for chain in chains for parent, role in pairwise(chain) if role}


HUMANOID = BodyPlan("a humanoid", PARENTS, ESSENTIAL, legs=SIDES, hind_legs=SIDES)
FOUR_LEGS = BodyPlan(
    "a four-legged animal",
    _four_legged_parents(),
    frozenset({*FOUR_LIMBS, "hips", "head"}),
    legs=(*FRONT_LEGS, *BACK_LEGS),
    hind_legs=BACK_LEGS,
)
EVERY_ROLE = tuple(HUMANOID.parents | FOUR_LEGS.parents)


def plan_of(roles: Iterable[str]) -> BodyPlan:
    """The plan that some roles belong to. Those that both plans have count as the humanoid's."""
    is_animal = any(role in FOUR_LEGS.parents and role not in PARENTS for role in roles)
    return FOUR_LEGS if is_animal else HUMANOID
