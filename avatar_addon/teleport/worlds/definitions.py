"""A world is a data file: its bone names, hierarchy, rest pose, facing, face names and budget."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...core import tables
from ...core.tables import Table
from ...humanoid.labels import EXPRESSIONS, VISEMES
from ...humanoid.recognition.by_name import families
from ...humanoid.roles import CREATABLE, LIMBS, PARENTS

FACINGS = {"-Y": (0, -1, 0), "+X": (1, 0, 0), "+Y": (0, 1, 0), "-X": (-1, 0, 0)}
_FOLDER = Path(__file__).with_name("built_in")
_KEYS = (
    "title",
    "family",
    "profile",
    "required",
    "root",
    "pelvis",
    "facing",
    "arm_degrees",
    "rest_pose",
    "other_bones",
)
_LONGEST_NAME = 63  # bytes, in Blender
_ESSENTIAL = ("hips", "head", *LIMBS)


@dataclass(frozen=True)
class World:
    """docs/teleport.md explains each field."""

    title: str
    bones: dict[str, str]
    """Names by role."""
    required: tuple[str, ...]
    root: str
    pelvis: str
    facing: tuple[int, int, int]
    arm_degrees: float
    rest_pose: str
    keeps_other_bones: bool
    face: dict[str, str]
    """Shape key names by shared term."""
    profile: str | None


def names() -> list[str]:
    """Ours, and the user's own."""
    return sorted(tables.files_by_name("world", _FOLDER))


def load(name: str) -> World:
    """By name, or by path."""
    table = tables.find("world", name, _FOLDER)
    table.allow([*_KEYS, "bones", "face"])
    family = table.choice("family", families(), None)
    bones = (families()[family] if family else {}) | _names_in(table.table("bones"), PARENTS)
    bones = {role: bones[role] for role in PARENTS if bones.get(role)}
    required = (*_ESSENTIAL, *_required(table))
    if unnamed := [role for role in required if role not in bones]:
        raise table.fault(
            f"bones.{unnamed[0]}", "is missing; name that bone" + ("" if family else ", or give a family")
        )
    root, pelvis = (_name(table, key) for key in ("root", "pelvis"))
    face = {term: key for term, key in _names_in(table.table("face"), [*VISEMES, *EXPRESSIONS]).items() if key}
    for key, used in (("bones", [*bones.values(), root, pelvis]), ("face", list(face.values()))):
        if twice := [name for name in used if name and used.count(name) > 1]:
            raise table.fault(key, f'uses the name "{twice[0]}" twice; change one')
    return World(
        title=table.get("title", str, table.file.stem),
        bones=bones,
        required=tuple(role for role in PARENTS if role in required),
        root=root,
        pelvis=pelvis,
        facing=FACINGS[table.choice("facing", FACINGS, "-Y")],
        arm_degrees=table.number("arm_degrees", 0, 90, 0.0),
        rest_pose=table.choice("rest_pose", ("near", "exact", "own"), "near"),
        keeps_other_bones=table.choice("other_bones", ("keep", "merge"), "keep") == "keep",
        face=face,
        profile=_profile(table),
    )


def _name(table: Table, key: str) -> str:
    name: str = table.get(key, str, "").strip()
    if len(name.encode()) > _LONGEST_NAME or not name.isprintable():
        raise table.fault(key, f"must be a printable name of at most {_LONGEST_NAME} bytes")
    return name


def _names_in(table: Table, terms: Iterable[str]) -> dict[str, str]:
    table.allow(terms)
    return {term: _name(table, term) for term in terms if term in table}


def _required(table: Table) -> list[str]:
    known = {role.lower(): role for role in (*_ESSENTIAL, *CREATABLE)}
    wanted = [str(role).strip() for role in table.get("required", list, [])]
    if unknown := [role for role in wanted if role.lower() not in known]:
        raise table.fault("required", f'holds "{unknown[0][:40]}", which cannot be created; use {", ".join(CREATABLE)}')
    return [known[role.lower()] for role in wanted]


def _profile(table: Table) -> str | None:
    """A profile's file is looked for beside the world's."""
    profile: str = table.get("profile", str, "").strip()
    return str(table.file.parent / profile) if profile.lower().endswith(".toml") else profile or None
