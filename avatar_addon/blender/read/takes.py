"""Find what can be played: which actions belong to the avatar, which go together, and on which frames."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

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
COPY_PROPERTY = "avaport_copy"
"""Set on a copy that stands beside its original; and on its actions, to their names without a number."""
NLA_MIX = "NLA mix"
TIMELINE = "Timeline"
SIMULATIONS = {"CLOTH", "SOFT_BODY"}
TIMED_MODIFIERS = {*SIMULATIONS, "MESH_CACHE", "MESH_SEQUENCE_CACHE", "WAVE", "OCEAN"}
_TIMED_NODES = {"GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput"}
BONE_PATH = re.compile(r'pose\.bones\["(?P<bone>(?:[^"\\]|\\.)*)"\]\.?(?P<property>.*)', re.DOTALL)
CONSTANT = 0
"""Blender's code for a keyframe that holds its value until the next."""
ON_FRAME = 1e-3
"""A key that is within this many frames of a whole frame is on it."""
_CLEAR_OF_KEYS_FRAMES = 0.49
"""A whole frame fills a gap only if it is about half a frame or more from the keys on both sides."""
_LONG_GAP_FRAMES = 2 - ON_FRAME
_UNNAMED_TRACKS = ("NlaTrack", "[Action Stash]")
"""How the names begin that Blender gives to NLA tracks."""

_Users: TypeAlias = dict[tuple[types.Action, compat.Slot], list[compat.Animated]]
"""The data-blocks that play each slot of each action."""
_Occasion: TypeAlias = tuple[str, str]
"""The kind and name of what actions share when they belong together: an FBX take, an NLA track, or being active."""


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
        """For each curve: (K,) the frames of its keys, and (K - 1,) whether each holds until the next."""
        found = []
        for curve in self.curves:
            points = curve.keyframe_points
            frames_and_values = np.empty(2 * len(points), np.float32)
            interpolations = np.empty(len(points), np.int32)
            points.foreach_get("co", frames_and_values)
            points.foreach_get("interpolation", interpolations)
            found.append((frames_and_values[::2], interpolations[:-1] == CONSTANT))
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

    @property
    def owners(self) -> set[compat.Animated]:
        return {binding.owner for binding in self.bindings}

    def frames(self) -> Array:
        """(F,) the scene's frames where the keys lie on them. Otherwise the keys' times, with long gaps filled."""
        limits.FRAMES.check(int(self.end - self.start), f'The action "{self.name}"')
        times = [frames for binding in self.bindings for frames, _ in binding.keys]
        keys = np.unique(np.concatenate([[self.start, self.end], *times]))
        is_inside = (keys >= self.start - ON_FRAME) & (keys <= self.end + ON_FRAME)
        keys = keys[is_inside]
        is_distinct = np.diff(keys, prepend=-np.inf) > 2 * ON_FRAME
        keys = keys[is_distinct]
        if np.abs(keys - keys.round()).max() <= ON_FRAME:
            return np.arange(keys[0].round(), keys[-1].round() + 1)
        return _with_gaps_filled(keys)


def _with_gaps_filled(keys: Array) -> Array:
    """The ascending (K,) frames of keys, and the whole frames that lie well inside long gaps between them."""
    whole = np.arange(np.ceil(keys[0]), keys[-1])
    whole = whole[whole > keys[0]]
    following = np.searchsorted(keys, whole)
    since_key = whole - keys[following - 1]
    until_key = keys[following] - whole
    is_clear = np.minimum(since_key, until_key) > _CLEAR_OF_KEYS_FRAMES
    is_in_long_gap = since_key + until_key > _LONG_GAP_FRAMES
    return np.union1d(keys, whole[is_clear & is_in_long_gap])


def find_takes(objects: AvatarObjects, scene: types.Scene, report: Report, *, nla: bool = False) -> list[Take]:
    """One for each action that moves the avatar, after one for each set of actions that play together."""
    dependencies = [block for block in objects.dependencies() if hasattr(block, "animation_data")]
    takes = _with_faces_joined(_action_takes(objects, dependencies))
    takes = [*_played_together(takes), *takes]
    if nla:
        takes += _nla_mix(dependencies, report)
    if not takes and _moves_without_keys(objects, dependencies):
        takes.append(Take(scene.name, scene.frame_start, scene.frame_end))
    return takes


def _action_takes(objects: AvatarObjects, dependencies: list[compat.Animated]) -> list[Take]:
    """A copy gets only the actions that it plays, since its original's spare ones would fit it too."""
    users: _Users = {}
    for block in animated_blocks():
        for player in players(block):
            users.setdefault((player.action, compat.slot_of(player)), []).append(block)
    takes = []
    for action in bpy.data.actions:
        bindings = _bindings(action, users, dependencies)
        if not bindings:
            continue
        is_copy = bool(objects.lead.get(COPY_PROPERTY))
        if is_copy and not any((action, binding.slot) in users for binding in bindings):
            continue
        name = _unnumbered_name(action) if is_copy else action.name
        takes.append(Take(name, action.frame_range[0], action.frame_range[1], bindings))
    return takes


def _bindings(action: types.Action, users: _Users, dependencies: list[compat.Animated]) -> list[Binding]:
    """At most one for each owner. A slot that is in use goes before one that only fits."""
    bindings: dict[compat.Animated, Binding] = {}
    for slot in sorted(compat.slots(action), key=lambda slot: (action, slot) not in users):
        for owner in _owners(action, slot, users.get((action, slot), []), dependencies):
            bindings.setdefault(owner, Binding(owner, action, slot))
    return list(bindings.values())


def _unnumbered_name(action: types.Action) -> str:
    """A copy's "Walk.001" is "Walk" again, unless the artist has renamed it."""
    original = action.get(COPY_PROPERTY, "")
    stem, _, _number = action.name.rpartition(".")
    return original if original and stem == original else action.name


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
        own_users = [user for user in dict.fromkeys(users) if user in dependencies]
        return [user for user in own_users if any(resolves(user, path) for path in paths)]
    meant_for = compat.slot_name(slot)
    suitable = [block for block in dependencies if block.id_type in {"OBJECT", "KEY", "ARMATURE"}]
    fitting_paths = {block: sum(resolves(block, path) for path in paths) for block in suitable}

    def fit(block: compat.Animated) -> tuple[bool, int]:
        is_meant = fitting_paths[block] > 0 and block.name == meant_for
        return is_meant, fitting_paths[block]

    best = max(fitting_paths, key=fit)
    # Keys on an object's own transform fit any object, so there the name decides.
    moves_whole_object = not any(path.startswith(("pose.", "key_blocks")) for path in paths)
    namesake = bpy.data.objects.get(meant_for)
    is_for_another = moves_whole_object and namesake and namesake not in dependencies
    return [best] if fitting_paths[best] and not is_for_another else []


def _clip_name(take: Take) -> str | None:
    """The clip of which a take's action is marked as a part."""
    return take.bindings[0].action.get(CLIP_PROPERTY)


def _with_faces_joined(takes: list[Take]) -> list[Take]:
    """Put an action that moves only shape keys, or only props, into the body's action that it plays with."""
    bodies = [take for take in takes if any(owner.id_type == "OBJECT" for owner in take.owners)]
    kept: list[Take] = []
    parts_last = sorted(takes, key=lambda take: bool(_clip_name(take)))
    for take in parts_last:
        clip_name = _clip_name(take)
        hosts = [host for host in kept if host.name == clip_name]
        if not hosts and take not in bodies:
            hosts = [body for body in bodies if _plays_during(take, body)]
        host = next((host for host in hosts if take.owners.isdisjoint(host.owners)), None)
        if host:
            host.bindings += take.bindings
        else:
            kept.append(take)
    return sorted(kept, key=takes.index)


def _plays_during(take: Take, body: Take) -> bool:
    shares_occasion = bool(_occasions(body) & _occasions(take))
    return shares_occasion and body.start <= take.start and take.end <= body.end


def _played_together(takes: list[Take]) -> list[Take]:
    """Where several objects each have an action for one occasion, none alone is what the viewport shows.

    The combination that is playing comes first.
    """
    groups: dict[_Occasion, list[Take]] = {}
    for take in takes:
        for occasion in _occasions(take):
            groups.setdefault(occasion, []).append(take)
    combined: list[Take] = []
    for (_kind, name), group in sorted(groups.items()):
        bindings = [binding for take in group for binding in take.bindings]
        has_one_each = len({binding.owner for binding in bindings}) == len(bindings)
        is_new = all(bindings != other.bindings for other in combined)
        if len(group) > 1 and has_one_each and is_new:
            name = free_name(name, (take.name for take in (*takes, *combined)))
            start = min(take.start for take in group)
            end = max(take.end for take in group)
            combined.append(Take(name, start, end, bindings, combines=True))
    return sorted(combined, key=lambda take: not all(binding.is_active for binding in take.bindings))


def _occasions(take: Take) -> set[_Occasion]:
    binding = take.bindings[0]
    occasions = set()
    if animation := binding.owner.animation_data:
        for track in animation.nla_tracks:
            holds_action = any(strip.action == binding.action for strip in track.strips)
            if holds_action and not track.name.startswith(_UNNAMED_TRACKS):
                occasions.add(("track", track.name))
    if any(member.is_active for member in take.bindings):
        occasions.add(("viewport", TIMELINE))
    _owner, bar, fbx_take = take.name.partition("|")  # as the FBX importer names its actions
    if bar:
        occasions.add(("take", fbx_take))
    return occasions


def _moves_without_keys(objects: AvatarObjects, dependencies: list[compat.Animated]) -> bool:
    modifiers = [modifier for obj in objects.meshes for modifier in obj.modifiers if modifier.show_viewport]
    trees = [tree for modifier in modifiers for tree in node_trees(getattr(modifier, "node_group", None))]
    return (
        any(modifier.type in TIMED_MODIFIERS for modifier in modifiers)
        or any(node.bl_idname in _TIMED_NODES for tree in trees for node in tree.nodes)
        or any(follows_time(curve) for block in (*dependencies, *trees) for curve in drivers(block))
    )


def _animations(blocks: list[compat.Animated]) -> list[types.AnimData]:
    return [block.animation_data for block in blocks if getattr(block, "animation_data", None)]


def nla_spans(dependencies: list[compat.Animated]) -> list[tuple[float, float]]:
    """The first and last frame of each strip that plays."""
    tracks = [track for animation in _animations(dependencies) for track in animation.nla_tracks]
    playing = [track for track in tracks if not track.mute or track.is_solo]
    strips = [strip for track in playing for strip in track.strips]
    return [(strip.frame_start, strip.frame_end) for strip in strips if not strip.mute]


def _nla_mix(dependencies: list[compat.Animated], report: Report) -> list[Take]:
    """One take that spans all strips and active actions, or none."""
    spans = nla_spans(dependencies)
    if not spans:
        report.warn("There is no NLA mix to export: no unmuted track holds a strip.")
        return []
    actions = [animation.action for animation in _animations(dependencies) if animation.action]
    spans += [(action.frame_range[0], action.frame_range[1]) for action in actions]
    return [Take(NLA_MIX, float(np.min(spans)), float(np.max(spans)), mixes_nla=True)]
