"""Find what can be played: which actions belong to the avatar, which go together, and on which frames."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ..model import limits
from ..model.arrays import Array
from ..model.report import Report, listed
from . import versions
from .borrowing import animated_blocks, players
from .cast import Cast

CLIP_PROPERTY = "avaport_clip"
"""Set on an action that is one part of a clip, to the clip's name."""
OWNER_PROPERTY = "avaport_owner"
COPY_PROPERTY = "avaport_copy"
"""Set on a copy that stands beside its original; and on its actions, to their names without a number."""
NLA_MIX = "NLA mix"
SIMULATIONS = {"CLOTH", "SOFT_BODY"}
TIMED_MODIFIERS = {*SIMULATIONS, "MESH_CACHE", "MESH_SEQUENCE_CACHE", "WAVE", "OCEAN"}
BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]\.?(.*)', re.DOTALL)
CONSTANT = 0
ON_FRAME = 1e-3


@dataclass(frozen=True, eq=False)
class Binding:
    owner: Any
    action: Any
    slot: Any

    @cached_property
    def curves(self) -> list[Any]:
        return [curve for curve in versions.slot_curves(self.action, self.slot) if not curve.mute]

    @cached_property
    def paths(self) -> list[str]:
        return [curve.data_path for curve in self.curves]

    @cached_property
    def keys(self) -> list[tuple[Array, Array]]:
        """For each curve: the frames of its keys, and whether each but the last holds until the next."""
        found = []
        for curve in self.curves:
            points = curve.keyframe_points
            places, kinds = np.empty(2 * len(points), np.float32), np.empty(len(points), np.int32)
            points.foreach_get("co", places)
            points.foreach_get("interpolation", kinds)
            found.append((places[::2], kinds[:-1] == CONSTANT))
        return found


@dataclass
class Take:
    """One clip to be."""

    name: str
    start: float
    end: float
    bindings: list[Binding] = field(default_factory=list)
    mixes_nla: bool = False

    def frames(self) -> Array:
        """The scene's frames where the keys lie on them. Otherwise the keys' times, with long gaps filled."""
        limits.FRAMES.check(int(self.end - self.start), f'The action "{self.name}"')
        times = [frames for binding in self.bindings for frames, _ in binding.keys]
        keys = np.unique(np.concatenate([[self.start, self.end], *times]))
        keys = keys[(keys >= self.start - ON_FRAME) & (keys <= self.end + ON_FRAME)]
        keys = keys[np.diff(keys, prepend=-np.inf) > 2 * ON_FRAME]
        if np.abs(keys - keys.round()).max() <= ON_FRAME:
            return np.arange(keys[0].round(), keys[-1].round() + 1)
        whole = np.arange(np.ceil(keys[0]), keys[-1])
        whole = whole[whole > keys[0]]
        after = np.searchsorted(keys, whole)
        before_gap, after_gap = whole - keys[after - 1], keys[after] - whole
        lonely = (np.minimum(before_gap, after_gap) > 0.49) & (before_gap + after_gap > 2 - ON_FRAME)
        return np.union1d(keys, whole[lonely])


def find_takes(cast: Cast, scene: Any, report: Report, *, nla: bool = False) -> list[Take]:
    crew = [block for block in cast.crew() if hasattr(block, "animation_data")]
    users: dict[tuple[Any, Any], list[Any]] = {}
    for block in animated_blocks():
        for player in players(block):
            users.setdefault((player.action, versions.slot_of(player)), []).append(block)
    takes = []
    for action in bpy.data.actions:
        bindings: dict[Any, Binding] = {}
        for slot in sorted(versions.slots(action), key=lambda slot: (action, slot) not in users):
            for owner in _owners(action, slot, users.get((action, slot), []), crew):
                bindings.setdefault(owner, Binding(owner, action, slot))
        is_copy = COPY_PROPERTY in cast.lead
        if bindings and not (is_copy and all((action, own.slot) not in users for own in bindings.values())):
            name = action.get(COPY_PROPERTY, "") if is_copy else ""
            name = name if action.name.rpartition(".")[0] == name != "" else action.name
            takes.append(Take(name, action.frame_range[0], action.frame_range[1], list(bindings.values())))
    _warn_of_missing_bones(takes, report)
    _warn_of_other_animation(cast, report)
    takes = _with_faces_joined(takes)
    if nla:
        takes += _nla_mix(crew, report)
    if not takes and any(m.type in TIMED_MODIFIERS and m.show_viewport for t in cast.meshes for m in t.modifiers):
        takes.append(Take(scene.name, scene.frame_start, scene.frame_end))
    return takes


def resolves(owner: Any, path: str) -> bool:
    try:
        owner.path_resolve(path)
    except ValueError:
        return False
    return True


def _owners(action: Any, slot: Any, users: list[Any], crew: list[Any]) -> list[Any]:
    """A slot drives those of the crew that use it. One that nobody uses drives whoever it fits best."""
    paths = {curve.data_path for curve in versions.slot_curves(action, slot)}
    if users:
        return [user for user in dict.fromkeys(users) if user in crew and any(resolves(user, p) for p in paths)]
    meant_for = versions.slot_name(slot) or action.get(OWNER_PROPERTY)
    suitable = [block for block in crew if block.id_type in {"OBJECT", "KEY", "ARMATURE"}]
    fits = {block: sum(resolves(block, path) for path in paths) for block in suitable}
    best = max(fits, key=lambda block: (fits[block] > 0 and block.name == meant_for, fits[block]))
    stranger = bpy.data.objects.get(meant_for or "")
    moves_whole_object = not any(path.startswith(("pose.", "key_blocks")) for path in paths)
    return [best] if fits[best] and not (moves_whole_object and stranger and stranger not in crew) else []


def _with_faces_joined(takes: list[Take]) -> list[Take]:
    """Put an action that moves only shape keys, or only props, into the body's action that it plays with."""
    bodies = [take for take in takes if any(b.owner.id_type == "OBJECT" for b in take.bindings)]
    kept: list[Take] = []
    for take in sorted(takes, key=lambda take: CLIP_PROPERTY in take.bindings[0].action):
        action, owners = take.bindings[0].action, {binding.owner for binding in take.bindings}
        hosts = [host for host in kept if host.name == action.get(CLIP_PROPERTY)]
        if not hosts and take not in bodies:
            hosts = [
                body
                for body in bodies
                if _occasions(body) & _occasions(take) and body.start <= take.start and take.end <= body.end
            ]
        host = next((host for host in hosts if not owners & {binding.owner for binding in host.bindings}), None)
        if host:
            host.bindings += take.bindings
        else:
            kept.append(take)
    return sorted(kept, key=takes.index)


def _occasions(take: Take) -> set[str]:
    """Marks that two actions share when they belong together: both active, one NLA track name, or one FBX take."""
    binding = take.bindings[0]
    animation, marks = binding.owner.animation_data, set()
    if animation:
        tracks = [t for t in animation.nla_tracks if any(strip.action == binding.action for strip in t.strips)]
        marks = {f"track {t.name}" for t in tracks if not t.name.startswith(("NlaTrack", "[Action Stash]"))}
        if animation.action == binding.action:
            marks.add("active")
    if "|" in take.name:
        marks.add("take " + take.name.partition("|")[2])
    return marks


def _nla_mix(crew: list[Any], report: Report) -> list[Take]:
    animations = [block.animation_data for block in crew if block.animation_data]
    tracks = [track for animation in animations for track in animation.nla_tracks if not track.mute or track.is_solo]
    spans = [(strip.frame_start, strip.frame_end) for track in tracks for strip in track.strips if not strip.mute]
    if not spans:
        report.warn("There is no NLA mix to export: no unmuted track holds a strip.")
        return []
    spans += [tuple(animation.action.frame_range) for animation in animations if animation.action]
    return [Take(NLA_MIX, float(np.min(spans)), float(np.max(spans)), mixes_nla=True)]


def _warn_of_missing_bones(takes: list[Take], report: Report) -> None:
    for take in takes:
        for binding in (b for b in take.bindings if getattr(b.owner, "pose", None)):
            matches = filter(None, map(BONE_PATH.fullmatch, set(binding.paths)))
            names = {bpy.utils.unescape_identifier(match[1]) for match in matches}
            if missing := sorted(names - set(binding.owner.pose.bones.keys())):
                report.warn(f'The action "{take.name}" keys bones that the rig lacks: {listed(missing)}.')


def _warn_of_other_animation(cast: Cast, report: Report) -> None:
    materials = dict.fromkeys(slot.material for mesh in cast.meshes for slot in mesh.material_slots if slot.material)
    if names := [m.name for m in materials if any(players(m)) or any(players(m.node_tree))]:
        report.warn(f"The animation of materials is not carried: {listed(names)} keep their present look.")
    for mesh in cast.meshes:
        curves = [c for p in players(mesh) for c in versions.slot_curves(p.action, versions.slot_of(p))]
        if any(curve.data_path in {"hide_viewport", "hide_render"} for curve in curves):
            report.warn(f'The keyed visibility of "{mesh.name}" is not carried. Key a scale of zero to hide it.')
