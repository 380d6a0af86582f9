"""Find roles by the bone names of known families of rigs, under any prefix or suffix."""

import json
import re
import unicodedata
from functools import cache
from pathlib import Path

from ..roles import LIMBS, PARENTS, TRUNK

_FAMILY_PREFIX = re.compile(r"^(mixamorig:|DEF-|Bip01 |CC_Base_|J_(Bip|Adj)_)")
_NUMBERING = re.compile(r"_\d+$")


@cache
def families() -> dict[str, dict[str, str]]:
    """Each family's bone names by role."""
    data = json.loads(Path(__file__).with_name("families.json").read_text(encoding="utf-8"))
    return {name: family["bones"] for name, family in data.items()} | {"vrm": {role: role for role in PARENTS}}


def plain(name: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKC", name).lower() if letter.isalnum())


def matches(names: tuple[str, ...]) -> list[dict[str, int]]:
    """Every way in which a family names all four limbs, the one that names most of the trunk first."""
    found = []
    for spellings in dict.fromkeys([names, tuple(_NUMBERING.sub("", name) for name in names)]):
        bones = {plain(name): index for index, name in reversed(list(enumerate(spellings)))}
        for family in families().values():
            wanted = {role: plain(_FAMILY_PREFIX.sub("", name)) for role, name in family.items()}
            for before, _, after in (
                name.partition(wanted["leftLowerArm"]) for name in bones if wanted["leftLowerArm"] in name
            ):
                roles = {
                    role: bones[before + name + after]
                    for role, name in wanted.items()
                    if before + name + after in bones
                }
                if roles.keys() >= set(LIMBS):
                    found.append(roles)
    return sorted(found, key=lambda roles: (-len(roles.keys() & TRUNK), -len(roles)))


def side_of(name: str) -> int:
    """1 for a name that says left, -1 for right, else 0."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\b[LR])(?=[A-Z][a-z])", " ", name.replace("_", " "))
    found = set(re.findall(r"[a-z]+|[左右]", words.lower()))
    return bool(found & {"l", "left", "lft", "左"}) - bool(found & {"r", "right", "rgt", "右"})
