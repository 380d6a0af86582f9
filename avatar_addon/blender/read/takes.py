"""Find what can be played: which actions belong to the avatar, which go together, and on which frames."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import bpy
import numpy as np
from bpy import types

from ...core import limits
from ...core.names import free_name
from ...core.report import Report
from ...geometry.arrays import Array
from .. import compat
from ..rollback import animated_blocks, players
from .selection import AvatarObjects, drivers, follows_time, node_trees

CLIP_PROPERTY = "avaport_clip"
"""Set on an action that is one part of a clip, to the clip's name."""
OWNER_PROPERTY = "avaport_owner"
COPY_PROPERTY = "avaport_copy"
"""Set on a copy that stands beside its original; and on its actions, to their names without a number."""
NLA_MIX = "NLA mix"
TIMELINE = "Timeline"
SIMULATIONS = {"CLOTH", "SOFT_BODY"}
TIMED_MODIFIERS = {*SIMULATIONS, "MESH_CACHE", "MESH_SEQUENCE_CACHE", "WAVE", "OCEAN"}
_TIMED_NODES = {"GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput"}
BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]\.?(.*)', re.DOTALL)
CONSTANT = 0
ON_FRAME = 1e-3


@dataclass(frozen=True, eq=False)
class Binding:
    owner: compat.Animated
    action: types.Action
    slot: compat.Slot

    @property
    def is_active(self) -> bool:
        return bool(self.owner.animation_data and self.owner.animation_data.action == self.action)

    @cached_property
    def curves(self) -> list[types.FCurve]:
        return [curve for curve in compat.slot_curves(self.action, self.slot) if not curve.mute]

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
    combines: bool = False
    """Its actions are also takes of their own."""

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


def find_takes(objects: AvatarObjects, scene: types.Scene, report: Report, *, nla: bool = False) -> list[Take]:
    dependencies = [block for block in objects.dependencies() if hasattr(block, "animation_data")]
    users: dict[tuple[types.Action, compat.Slot], list[compat.Animated]] = {}
    for block in animated_blocks():
        for player in players(block):
            users.setdefault((player.action, compat.slot_of(player)), []).append(block)
    takes = []
    for action in bpy.data.actions:
        bindings: dict[compat.Animated, Binding] = {}
        for slot in sorted(compat.slots(action), key=lambda slot: (action, slot) not in users):
            for owner in _owners(action, slot, users.get((action, slot), []), dependencies):
                bindings.setdefault(owner, Binding(owner, action, slot))
        is_copy = bool(objects.lead.get(COPY_PROPERTY))
        if bindings and not (is_copy and all((action, binding.slot) not in users for binding in bindings.values())):
            name = action.get(COPY_PROPERTY, "") if is_copy else ""
            name = name if action.name.rpartition(".")[0] == name != "" else action.name
            takes.append(Take(name, action.frame_range[0], action.frame_range[1], list(bindings.values())))
    takes = _with_faces_joined(takes)
    takes = [*_played_together(takes), *takes]
    if nla:
        takes += _nla_mix(dependencies, report)
    if not takes and _moves_without_keys(objects, dependencies):
        takes.append(Take(scene.name, scene.frame_start, scene.frame_end))
    return takes


def resolves(owner: compat.Animated, path: str) -> bool:
    try:
        owner.path_resolve(path)
    except ValueError:
        return False
    return True


def _owners(
    action: types.Action, slot: compat.Slot, users: list[compat.Animated], dependencies: list[compat.Animated]
) -> list[compat.Animated]:
    """A slot drives those of the dependencies that use it. One that nobody uses drives whoever it fits best."""
    paths = {curve.data_path for curve in compat.slot_curves(action, slot)}
    if users:
        return [user for user in dict.fromkeys(users) if user in dependencies and any(resolves(user, p) for p in paths)]
    meant_for = compat.slot_name(slot) or action.get(OWNER_PROPERTY)
    suitable = [block for block in dependencies if block.id_type in {"OBJECT", "KEY", "ARMATURE"}]
    fits = {block: sum(resolves(block, path) for path in paths) for block in suitable}
    best = max(fits, key=lambda block: (fits[block] > 0 and block.name == meant_for, fits[block]))
    stranger = bpy.data.objects.get(meant_for or "")
    moves_whole_object = not any(path.startswith(("pose.", "key_blocks")) for path in paths)
    return [best] if fits[best] and not (moves_whole_object and stranger and stranger not in dependencies) else []


def _with_faces_joined(takes: list[Take]) -> list[Take]:
    """Put an action that moves only shape keys, or only props, into the body's action that it plays with."""
    bodies = [take for take in takes if any(b.owner.id_type == "OBJECT" for b in take.bindings)]
    kept: list[Take] = []
    for take in sorted(takes, key=lambda take: bool(take.bindings[0].action.get(CLIP_PROPERTY))):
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


def _played_together(takes: list[Take]) -> list[Take]:
    """Where several objects each have an action for one occasion, none alone is what the viewport shows."""
    groups: dict[tuple[str, str], list[Take]] = {}
    for take in takes:
        for occasion in _occasions(take):
            groups.setdefault(occasion, []).append(take)
    combined: list[Take] = []
    for (_, name), group in sorted(groups.items()):
        bindings = [binding for take in group for binding in take.bindings]
        one_each = len({binding.owner for binding in bindings}) == len(bindings)
        if len(group) > 1 and one_each and all(bindings != other.bindings for other in combined):
            name = free_name(name, (take.name for take in (*takes, *combined)))
            span = min(take.start for take in group), max(take.end for take in group)
            combined.append(Take(name, *span, bindings, combines=True))
    return sorted(combined, key=lambda take: not all(binding.is_active for binding in take.bindings))


def _occasions(take: Take) -> set[tuple[str, str]]:
    """The kind and name of what actions share when they belong together: an FBX take, an NLA track, or being active."""
    binding = take.bindings[0]
    animation, marks = binding.owner.animation_data, set()
    if animation:
        tracks = [t for t in animation.nla_tracks if any(strip.action == binding.action for strip in t.strips)]
        marks = {("track", t.name) for t in tracks if not t.name.startswith(("NlaTrack", "[Action Stash]"))}
    if any(member.is_active for member in take.bindings):
        marks.add(("viewport", TIMELINE))
    if "|" in take.name:
        marks.add(("take", take.name.partition("|")[2]))
    return marks


def _moves_without_keys(objects: AvatarObjects, dependencies: list[compat.Animated]) -> bool:
    modifiers = [m for obj in objects.meshes for m in obj.modifiers if m.show_viewport]
    trees = [tree for m in modifiers for tree in node_trees(getattr(m, "node_group", None))]
    return (
        any(m.type in TIMED_MODIFIERS for m in modifiers)
        or any(node.bl_idname in _TIMED_NODES for tree in trees for node in tree.nodes)
        or any(follows_time(curve) for block in (*dependencies, *trees) for curve in drivers(block))
    )


def nla_spans(dependencies: list[compat.Animated]) -> list[tuple[float, float]]:
    """The first and last frame of each strip that plays."""
    animations = filter(None, (getattr(block, "animation_data", None) for block in dependencies))
    tracks = [track for animation in animations for track in animation.nla_tracks if not track.mute or track.is_solo]
    return [(strip.frame_start, strip.frame_end) for track in tracks for strip in track.strips if not strip.mute]


def _nla_mix(dependencies: list[compat.Animated], report: Report) -> list[Take]:
    animations = [block.animation_data for block in dependencies if block.animation_data]
    if not (spans := nla_spans(dependencies)):
        report.warn("There is no NLA mix to export: no unmuted track holds a strip.")
        return []
    spans += [(a.action.frame_range[0], a.action.frame_range[1]) for a in animations if a.action]
    return [Take(NLA_MIX, float(np.min(spans)), float(np.max(spans)), mixes_nla=True)]
