"""Compare an avatar's skeleton with H-Anim: its level of articulation, and faults in names and hierarchy."""

import re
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


def check_hanim(source_path: Path, avatar: Avatar, report: Report) -> None:
    """Faults are findings, not failures: real files bend these rules, and still play."""
    names = avatar.skeleton.names
    found = hanim_names.examine(names)
    used = [names[bone] for bone in sorted(found.present.values())]
    old = [name for name in used if name.lower() != hanim_names.standard(name)]
    new = [name for name in used if name in hanim_names.joints() and hanim_names.joints()[name].old_name != name]
    rows = {
        "Level of articulation": "none" if found.level is None else str(found.level),
        "H-Anim joints": f"{len(found.present)} of {len(names)} bones",
        "Names": " and ".join(f"version {n}" for n, spelt in ((1, old), (2, new)) if spelt),
    }
    if found.missing:
        missing = [(hanim_names.joints()[name].old_name or name) if old and not new else name for name in found.missing]
        rows[f"Missing for level {0 if found.level is None else found.level + 1}"] = ", ".join(missing)
    if not found.level and (humanoid := recognise(avatar)):
        world = definitions.load("h-anim")
        renamed = [world.bones[role] for role in {*humanoid.roles, *world.required} if role in world.bones]
        rows["With teleport --to h-anim"] = f"level {hanim_names.examine((*renamed, world.pelvis)).level}"
    faults = _name_faults(names, found.present) | _hierarchy_faults(avatar.skeleton, found.present)
    version = (
        hanim_reading.stated_version(source_path) if registry.format_of(source_path) is registry.READ[".x3d"] else ""
    )
    if old and new:
        faults["Versions"] = f'mixed: "{old[0]}" is of version 1, and "{new[0]}" of version 2'
    elif (version.startswith("2") and old) or (version.startswith("1") and new):
        faults["Version"] = f'the file says {version}, but "{(old or new)[0]}" is a name of version {1 if old else 2}'
    report.findings["H-Anim"] = {label: text for label, text in rows.items() if text}
    report.findings["H-Anim faults"] = faults or {"Names and hierarchy": "no faults"}


def _name_faults(names: tuple[str, ...], present: dict[str, int]) -> dict[str, str]:
    if not present:
        return {"Joint names": "none of them is H-Anim's"}
    faults: dict[str, str] = {}
    absent = [name for name in hanim_names.joints() if name not in present]
    for bone, name in enumerate(names):
        joint = hanim_names.standard(_NUMBERED.sub("", name))
        if not joint:
            near = get_close_matches(name.lower(), absent, 1, 0.8) if len(faults) < 200 else []
            faults[name] = "is no H-Anim joint" + (f"; did you mean {near[0]}" if near else "")
        elif present.get(joint) != bone:
            faults[name] = f"is a second {joint}"
        elif name not in {joint, hanim_names.joints()[joint].old_name}:
            faults[name] = f"is not spelt as {joint}"
    return faults


def _hierarchy_faults(skeleton: Skeleton, present: dict[str, int]) -> dict[str, str]:
    faults, joints = {}, set(present.values())
    for joint, bone in sorted(present.items(), key=lambda pair: pair[1]):
        above = next((ancestor for ancestor in skeleton.ancestors(bone) if ancestor in joints), None)
        wanted = present.get(hanim_names.parent_among(joint, present) or "")
        if above != wanted:
            now, then = ("nothing" if ancestor is None else skeleton.names[ancestor] for ancestor in (above, wanted))
            faults[f"{skeleton.names[bone]} (hierarchy)"] = f"hangs from {now}, and should from {then}"
        twin = present.get("r" + joint[1:]) if joint in {"l_hip", "l_shoulder"} else None
        if twin is not None and skeleton.heads[bone, 0] <= skeleton.heads[twin, 0]:
            faults[f"{skeleton.names[bone]} (side)"] = "should be at +X of its twin; the figure is turned or mirrored"
    return faults
