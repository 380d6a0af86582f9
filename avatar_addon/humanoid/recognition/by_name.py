"""Find roles by the bone names of known families of rigs, under any prefix or suffix.

Each bone whose name holds a family's word for the left forearm shows a prefix and a suffix. The family's other names
are looked up with those around them.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..roles import LIMBS, PARENTS, TRUNK

_FAMILY_PREFIX = re.compile(r"^(mixamorig:|DEF-|Bip01 |CC_Base_|J_(Bip|Adj)_)")
_NUMBERING = re.compile(r"_\d+$")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\b[LR])(?=[A-Z][a-z])")  # as in "leftHand" and "LHand"
_LEFT_WORDS = {"l", "left", "lft", "左"}
_RIGHT_WORDS = {"r", "right", "rgt", "右"}


@cache
def families() -> dict[str, dict[str, str]]:
    """Each family's bone names by role."""
    data = json.loads(Path(__file__).with_name("families.json").read_text(encoding="utf-8"))
    return {name: family["bones"] for name, family in data.items()} | {"vrm": {role: role for role in PARENTS}}


def plain(name: str) -> str:
    """Its letters and digits, in lower case."""
    return "".join(letter for letter in unicodedata.normalize("NFKC", name).lower() if letter.isalnum())


def matches(names: tuple[str, ...]) -> list[dict[str, int]]:
    """Every way in which a family names all four limbs, the one that names most of the trunk first."""
    unnumbered = tuple(_NUMBERING.sub("", name) for name in names)
    found: list[dict[str, int]] = []
    for spellings in dict.fromkeys([names, unnumbered]):
        # Backwards, so that the first of several bones with one name wins.
        bones = {plain(name): bone for bone, name in reversed(list(enumerate(spellings)))}
        for family in families().values():
            found += (roles for roles in _family_matches(family, bones) if roles.keys() >= set(LIMBS))
    return sorted(found, key=lambda roles: (-len(roles.keys() & TRUNK), -len(roles)))


def _family_matches(family: dict[str, str], bones: dict[str, int]) -> Iterator[dict[str, int]]:
    """Bones by role, for each prefix and suffix. `bones` go by their plain names."""
    stems = {role: plain(_FAMILY_PREFIX.sub("", name)) for role, name in family.items()}
    for candidate in bones:
        prefix, forearm, suffix = candidate.partition(stems["leftLowerArm"])
        if forearm:
            wanted = {role: prefix + stem + suffix for role, stem in stems.items()}
            yield {role: bones[name] for role, name in wanted.items() if name in bones}


def words_of(name: str) -> set[str]:
    """In lower case."""
    spaced = _WORD_BREAK.sub(" ", name.replace("_", " "))
    return set(re.findall(r"[a-z]+|[左右]", spaced.lower()))


def side_of(name: str) -> int:
    """1 for a name that says left, -1 for right, else 0."""
    words = words_of(name)
    return bool(words & _LEFT_WORDS) - bool(words & _RIGHT_WORDS)
