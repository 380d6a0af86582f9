"""A world is a data file: its bones, their axes and rest pose, its face, how it wants files, and its budget."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

from ...core import tables
from ...core.options import reader_in
from ...core.tables import Table
from ...humanoid.face.dancing import DANCE_KEYS
from ...humanoid.labels import EXPRESSIONS, VISEMES
from ...humanoid.recognition.by_name import families
from ...humanoid.roles import CREATABLE, LIMBS, PARENTS, is_finger
from ...model.components.conventions import Conventions
from . import axes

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
    "known_bones",
    "extra_bones",
    "armature",
    "face_mesh",
    "shape_keys",
    "full_face",
    "arm_slack_degrees",
    "eye_height",
    "hips_height",
    "influences",
    "dance_keys",
    *(each.name for each in fields(Conventions)),
)
_LONGEST_NAME = 63
"""In bytes, as Blender allows."""
_ESSENTIAL = ("hips", "head", *LIMBS)
_ROLE_GROUPS = {"fingers": tuple(filter(is_finger, PARENTS)), "eyes": ("leftEye", "rightEye")}
"""They can be required only as a whole."""
_ARM_SLACK_DEGREES = 7.5
_GREATEST_HEIGHT_M = 100
_MOST_INFLUENCES = 8


@dataclass(frozen=True)
class ExtraBone:
    name: str
    parent: str
    at: str
    """The role whose axes and motion it has; empty for the root's."""
    towards: str
    share: float
    """How far it lies from the role `at` to the role `towards`, if there is one."""
    carries: bool
    """The bone of the role `towards` hangs from it."""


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
    axes: axes.Rules
    known_bones: tuple[str, ...]
    extra_bones: tuple[ExtraBone, ...]
    armature: str
    face_mesh: str
    keeps_shape_keys: bool
    full_face: bool
    arm_slack_degrees: float
    eye_height: float
    hips_height: float
    influences: int
    """This and the two heights are 0 where any will do."""
    dance_keys: tuple[str, ...]
    """The names of MikuMikuDance's face keys, if it wants them."""
    files: Conventions

    @property
    def wants_exact_pose(self) -> bool:
        return self.rest_pose in {"exact", "strict"}

    @property
    def needed_bones(self) -> list[str]:
        """The names that every avatar must have."""
        of_roles = [self.bones[role] for role in self.required]
        return of_roles + [name for name in (self.root, self.pelvis) if name]

    @property
    def own_bones(self) -> set[str]:
        """The names that it has beside those of the roles."""
        return {*self.known_bones, *(bone.name for bone in self.extra_bones)}


def names() -> list[str]:
    """Ours, and the user's own."""
    return sorted(tables.files_by_name("world", _FOLDER))


def load(name: str) -> World:
    """By name, or by path."""
    table = tables.find("world", name, _FOLDER)
    table.allow([*_KEYS, "bones", "face", "axes"])
    family = table.choice("family", families(), None)
    bones = _bone_names(table, family)
    required = (*_ESSENTIAL, *_required(table))
    for role in required:
        if role not in bones:
            remedy = "name that bone" if family else "name that bone, or give a family"
            raise table.fault(f"bones.{role}", f"is missing; {remedy}")
    root = _name(table, "root")
    pelvis = _name(table, "pelvis")
    face = {term: key for term, key in _names_in(table.table("face"), [*VISEMES, *EXPRESSIONS]).items() if key}
    extras = _extra_bones(table, bones, root, required)
    _check_distinct(table, "bones", [*bones.values(), root, pelvis, *(bone.name for bone in extras)])
    _check_distinct(table, "face", list(face.values()))
    return World(
        title=table.get("title", str, table.file.stem),
        bones=bones,
        required=tuple(role for role in PARENTS if role in required),
        root=root,
        pelvis=pelvis,
        facing=FACINGS[table.choice("facing", FACINGS, "-Y")],
        arm_degrees=table.number("arm_degrees", 0, 90, 0.0),
        rest_pose=table.choice("rest_pose", ("near", "exact", "strict", "own"), "near"),
        keeps_other_bones=table.choice("other_bones", ("keep", "merge"), "keep") == "keep",
        face=face,
        profile=_profile(table),
        axes=axes.read_rules(table.table("axes")),
        known_bones=tuple(table.get("known_bones", str, "").split()),
        extra_bones=extras,
        armature=_name(table, "armature"),
        face_mesh=_name(table, "face_mesh"),
        keeps_shape_keys=table.get("shape_keys", bool, True),
        full_face=table.get("full_face", bool, False),
        arm_slack_degrees=table.number("arm_slack_degrees", 0, 90, _ARM_SLACK_DEGREES),
        eye_height=_eye_height(table, required),
        hips_height=table.number("hips_height", 0, _GREATEST_HEIGHT_M, 0.0),
        influences=int(table.number("influences", 0, _MOST_INFLUENCES, 0)),
        dance_keys=DANCE_KEYS if table.get("dance_keys", bool, False) else (),
        files=_conventions(table),
    )


def _bone_names(table: Table, family: str | None) -> dict[str, str]:
    """By role: the file's own over its family's. An empty name removes a role."""
    inherited = families()[family] if family else {}
    names = inherited | _names_in(table.table("bones"), PARENTS)
    return {role: names[role] for role in PARENTS if names.get(role)}


def _check_distinct(table: Table, key: str, names: list[str]) -> None:
    for name in names:
        if name and names.count(name) > 1:
            raise table.fault(key, f'uses the name "{name}" twice; change one')


def _extra_bones(table: Table, bones: dict[str, str], root: str, required: tuple[str, ...]) -> tuple[ExtraBone, ...]:
    """Each hangs from a bone that every avatar has, or from an earlier one of them."""
    parents = [root] if root else []
    parents += [bones[role] for role in required]
    extras = []
    for row in table.tables("extra_bones"):
        row.allow(each.name for each in fields(ExtraBone))
        name = _name(row, "name")
        if not name:
            raise row.fault("name", "is missing; name the bone")
        parent = row.choice("parent", parents)
        at = row.choice("at", required, "")
        towards = row.choice("towards", bones, "")
        if towards and not at:
            raise row.fault("at", "is missing; name the role from which the bone lies towards the other")
        share = row.number("share", 0, 1, 0.5)
        carries = row.get("carries", bool, False)
        if carries and (not towards or parent != bones.get(PARENTS[towards] or "")):
            raise row.fault("carries", "needs the parent to be the bone above the role towards")
        extras.append(ExtraBone(name, parent, at, towards, share, carries))
        parents.append(name)
    return tuple(extras)


def _name(table: Table, key: str) -> str:
    name: str = table.get(key, str, "").strip()
    if len(name.encode()) > _LONGEST_NAME or not name.isprintable():
        raise table.fault(key, f"must be a printable name of at most {_LONGEST_NAME} bytes")
    return name


def _names_in(table: Table, terms: Iterable[str]) -> dict[str, str]:
    table.allow(terms)
    return {term: _name(table, term) for term in terms if term in table}


def _required(table: Table) -> list[str]:
    known = {role.lower(): (role,) for role in (*_ESSENTIAL, *CREATABLE)} | _ROLE_GROUPS
    wanted = [str(role).strip() for role in table.get("required", list, [])]
    for role in wanted:
        if role.lower() not in known:
            choices = ", ".join([*CREATABLE, *_ROLE_GROUPS])
            raise table.fault("required", f'holds "{role[:40]}", which cannot be created; use {choices}')
    return [role for name in wanted for role in known[name.lower()]]


def _eye_height(table: Table, required: tuple[str, ...]) -> float:
    height = table.number("eye_height", 0, _GREATEST_HEIGHT_M, 0.0)
    if height and "leftEye" not in required:
        raise table.fault("eye_height", 'needs eye bones; add "eyes" to required')
    return height


def _profile(table: Table) -> str | None:
    """A profile's file is looked for beside the world's."""
    profile: str = table.get("profile", str, "").strip()
    if profile.lower().endswith(".toml"):
        return str(table.file.parent / profile)
    return profile or None


def _conventions(table: tables.Table) -> Conventions:
    switches = {each.name: table.get(each.name, bool, False) for each in fields(Conventions) if each.type is bool}
    return Conventions(**switches, reader=reader_in(table))
