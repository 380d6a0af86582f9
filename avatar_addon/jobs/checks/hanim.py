"""Compare an avatar's skeleton with H-Anim: its level of articulation, and faults in names and hierarchy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from ...core.report import Report
from ...formats.x3d import hanim_names, hanim_reading
from ...humanoid.recognition.recognise import recognise
from ...model.avatar import Avatar
from ...model.skeleton import Skeleton
from ...teleport.worlds import definitions
from ..pipeline import registry

_NUMBERED = re.compile(r"\.\d{3}$")
_RIGHT_TWINS = {"l_hip": "r_hip", "l_shoulder": "r_shoulder"}
_LEAST_LIKENESS = 0.8
"""Of a joint's name that is suggested for an unknown one, as difflib measures it."""
_MOST_SUGGESTIONS = 200
"""Each compares a name with those of all absent joints."""


def check_hanim(source_path: Path, avatar: Avatar, report: Report) -> None:
    """Faults are findings, not failures: real files bend these rules, and still play."""
    names = avatar.skeleton.names
    found = hanim_names.examine(names)
    joint_names = [names[bone] for bone in sorted(found.present.values())]
    old_names = [name for name in joint_names if _is_only_of_version_1(name)]
    new_names = [name for name in joint_names if _is_only_of_version_2(name)]

    faults = _name_faults(names, found.present)
    faults |= _hierarchy_faults(avatar.skeleton, found.present)
    faults |= _version_faults(_stated_version(source_path), old_names, new_names)
    report.findings["H-Anim"] = _summary(avatar, found, has_old_names=bool(old_names), has_new_names=bool(new_names))
    report.findings["H-Anim faults"] = faults or {"Names and hierarchy": "no faults"}


def _is_only_of_version_1(name: str) -> bool:
    return name.lower() != hanim_names.standard(name)


def _is_only_of_version_2(name: str) -> bool:
    joint = hanim_names.joints().get(name)
    return joint is not None and joint.old_name != name


def _summary(
    avatar: Avatar, found: hanim_names.Articulation, *, has_old_names: bool, has_new_names: bool
) -> dict[str, str]:
    rows = {
        "Level of articulation": "none" if found.level is None else str(found.level),
        "H-Anim joints": f"{len(found.present)} of {len(avatar.skeleton)} bones",
    }
    versions = []
    if has_old_names:
        versions.append("version 1")
    if has_new_names:
        versions.append("version 2")
    if versions:
        rows["Names"] = " and ".join(versions)

    if found.missing:
        missing = found.missing
        if has_old_names and not has_new_names:
            missing = [hanim_names.joints()[name].old_name or name for name in missing]
        next_level = 0 if found.level is None else found.level + 1
        rows[f"Missing for level {next_level}"] = ", ".join(missing)

    humanoid = None if found.level else recognise(avatar)
    if humanoid:
        rows["With teleport --to h-anim"] = f"level {_level_after_teleport(humanoid.roles)}"
    return rows


def _level_after_teleport(roles: Iterable[str]) -> int | None:
    world = definitions.load("h-anim")
    renamed = [world.bones[role] for role in {*roles, *world.required} if role in world.bones]
    return hanim_names.examine((*renamed, world.pelvis)).level


def _stated_version(path: Path) -> str:
    """Empty unless the file is X3D, and states one."""
    is_x3d = registry.format_of(path) is registry.READ[".x3d"]
    return hanim_reading.stated_version(path) if is_x3d else ""


def _version_faults(stated: str, old_names: list[str], new_names: list[str]) -> dict[str, str]:
    if old_names and new_names:
        return {"Versions": f'mixed: "{old_names[0]}" is of version 1, and "{new_names[0]}" of version 2'}
    if old_names and stated.startswith("2"):
        return {"Version": f'the file says {stated}, but "{old_names[0]}" is a name of version 1'}
    if new_names and stated.startswith("1"):
        return {"Version": f'the file says {stated}, but "{new_names[0]}" is a name of version 2'}
    return {}


def _name_faults(names: tuple[str, ...], present: dict[str, int]) -> dict[str, str]:
    """`present` has the bone of each joint, by its name in version 2."""
    if not present:
        return {"Joint names": "none of them is H-Anim's"}
    faults: dict[str, str] = {}
    absent = [name for name in hanim_names.joints() if name not in present]
    for bone, name in enumerate(names):
        joint = hanim_names.standard(_NUMBERED.sub("", name))
        if not joint:
            suggestion = _suggestion(name, absent) if len(faults) < _MOST_SUGGESTIONS else ""
            faults[name] = f"is no H-Anim joint{suggestion}"
        elif present.get(joint) != bone:
            faults[name] = f"is a second {joint}"
        elif name not in {joint, hanim_names.joints()[joint].old_name}:
            faults[name] = f"is not spelt as {joint}"
    return faults


def _suggestion(name: str, joints: list[str]) -> str:
    near = get_close_matches(name.lower(), joints, n=1, cutoff=_LEAST_LIKENESS)
    return f"; did you mean {near[0]}" if near else ""


def _hierarchy_faults(skeleton: Skeleton, present: dict[str, int]) -> dict[str, str]:
    """Bones that are no H-Anim joints may lie between a joint and its parent."""

    def name_of(bone: int | None) -> str:
        return "nothing" if bone is None else skeleton.names[bone]

    faults = {}
    joint_bones = set(present.values())
    for joint, bone in sorted(present.items(), key=lambda pair: pair[1]):
        parent = next((ancestor for ancestor in skeleton.ancestors(bone) if ancestor in joint_bones), None)
        wanted = present.get(hanim_names.parent_among(joint, present) or "")
        if parent != wanted:
            faults[f"{name_of(bone)} (hierarchy)"] = f"hangs from {name_of(parent)}, and should from {name_of(wanted)}"
        twin = present.get(_RIGHT_TWINS.get(joint, ""))
        if twin is not None and skeleton.heads[bone, 0] <= skeleton.heads[twin, 0]:
            faults[f"{name_of(bone)} (side)"] = "should be at +X of its twin; the figure is turned or mirrored"
    return faults
