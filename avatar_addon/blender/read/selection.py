"""Decide which objects of a scene are the avatar."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import NamedTuple, cast

import bpy
from bpy import types

from ...core.errors import AvaportError
from ...core.report import listed
from .. import compat
from ..rollback import keyed_curves

_SHOWN_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD", "GPENCIL", "GREASEPENCIL"}
_MESHABLE_TYPES = {"CURVE", "SURFACE", "FONT", "META", "CURVES"}
_FOLLOWING_CONSTRAINTS = {"CHILD_OF", "COPY_TRANSFORMS", "ARMATURE"}
_FOLLOWING_MODIFIERS = {"SURFACE_DEFORM", "MESH_DEFORM", "HOOK", "LATTICE"}
_DEEPEST_INSTANCE = 8
"""How many collections deep an avatar is looked for."""
_LONGEST_FOLLOWING = 4
"""Through how many other objects one may follow a rig. It also ends cycles."""
VISIBILITY = {"hide_viewport", "hide_render"}
_FRAME = re.compile(r"\bframe(_current|_current_final|_float)?\b")
_LONGEST_DRIVER_CHAIN = 4
"""How many drivers are followed back to find a key. It also ends cycles."""
_VECTOR_ELEMENT = re.compile(r"(\[\d+\]|\.[xyzw])$")
_LINKS = ("target", "pole_target", "object", "object_from", "object_to", "offset_object", "mirror_object")
"""The properties by which constraints and modifiers point at other objects."""


@dataclass(frozen=True)
class AvatarObjects:
    rigs: tuple[types.Object, ...]
    """The avatar's armature, then any that hang from it."""
    meshes: tuple[types.Object, ...]
    warnings: tuple[str, ...] = ()
    others: tuple[types.Object, ...] = ()
    """Curves, text and the like, for which `stand_ins.py` makes meshes."""
    instancers: tuple[types.Object, ...] = ()
    """The empties through which the scene shows the avatar's collection, outermost first."""

    @property
    def lead(self) -> types.Object:
        return (self.rigs or self.meshes)[0]

    @property
    def keys(self) -> list[types.Key]:
        return list(dict.fromkeys(mesh.data.shape_keys for mesh in self.meshes if mesh.data.shape_keys))

    @property
    def materials(self) -> list[types.Material]:
        slots = [slot for mesh in self.meshes for slot in mesh.material_slots]
        return list(dict.fromkeys(slot.material for slot in slots if slot.material))

    def dependencies(self) -> list[compat.Animated]:
        """These objects and every data-block that can move them: parents, targets and the sources of drivers."""
        found: dict[compat.Animated, None] = dict.fromkeys([*self.rigs, *self.meshes, *self.others, *self.instancers])
        waiting = list(found)
        while waiting:
            for block in _direct_dependencies(waiting.pop()):
                if block not in found:
                    found[block] = None
                    waiting.append(block)
        return list(found)


def ancestors(obj: types.Object) -> Iterator[types.Object]:
    while obj.parent:
        obj = obj.parent
        yield obj


def _direct_dependencies(block: compat.Animated) -> Iterator[compat.Animated]:
    if block.id_type == "OBJECT":
        users = [*block.constraints, *block.modifiers]
        if block.pose:
            users += [constraint for bone in block.pose.bones for constraint in bone.constraints]
        users += [target for user in users for target in getattr(user, "targets", ())]
        linked = [block.parent, block.data, getattr(block.data, "shape_keys", None)]
        linked += [getattr(user, link, None) for user in users for link in _LINKS]
        yield from (cast("compat.Animated", other) for other in linked if hasattr(other, "id_type"))
    for curve in drivers(block):
        yield from (cast("compat.Animated", target.id) for target in driver_targets(curve) if target.id)


def drivers(block: types.ID) -> list[types.FCurve]:
    animation = getattr(block, "animation_data", None)
    return [curve for curve in animation.drivers if not curve.mute] if animation else []


def driver_targets(curve: types.FCurve) -> list[types.DriverTarget]:
    return [target for variable in curve.driver.variables for target in variable.targets]


def follows_time(curve: types.FCurve) -> bool:
    """Whether a driver reads the scene's frame."""
    texts = [target.data_path for target in driver_targets(curve)]
    if curve.driver.type == "SCRIPTED":
        texts.append(curve.driver.expression)
    return any(map(_FRAME.search, texts))


def changing_paths(block: types.ID, depth: int = 0) -> Iterator[str]:
    """The paths that are keyed, or driven by something that changes with time."""
    yield from (curve.data_path for curve in keyed_curves(block) if not curve.mute)
    if depth < _LONGEST_DRIVER_CHAIN:
        yield from (curve.data_path for curve in drivers(block) if _driver_changes(curve, depth + 1))


def _driver_changes(curve: types.FCurve, depth: int) -> bool:
    for variable in curve.driver.variables:
        for target in variable.targets:
            if target.id and any(_is_read(path, variable, target) for path in changing_paths(target.id, depth)):
                return True
    return follows_time(curve)


def _is_read(path: str, variable: types.DriverVariable, target: types.DriverTarget) -> bool:
    """Whether a driver's target depends on a path of its data-block. For a transform, it only may."""
    if variable.type == "SINGLE_PROP":
        return path == _VECTOR_ELEMENT.sub("", target.data_path)
    pose = getattr(target.id, "pose", None)
    bone = pose.bones.get(target.bone_target) if pose else None
    if not bone or bone.constraints:
        return True
    is_local = variable.type == "TRANSFORMS" and target.transform_space != "WORLD_SPACE"
    return path.startswith(bone.path_from_id()) or not is_local


def node_trees(tree: types.NodeTree) -> Iterator[types.NodeTree]:
    """A node tree and the groups inside it."""
    trees = [tree] if tree else []
    for reached in trees:
        yield reached
        groups = {getattr(node, "node_tree", None) for node in reached.nodes}
        trees.extend(groups.difference([None, *trees]))


def armature_modifiers(obj: types.Object) -> list[types.ArmatureModifier]:
    return [modifier for modifier in obj.modifiers if isinstance(modifier, types.ArmatureModifier)]


def in_open_scene(
    name: str | None = None, *, by_selection: bool = False, collection: str = "", drawing: bool = False
) -> AvatarObjects:
    layer = bpy.context.view_layer
    if not drawing:
        layer.update()  # or it lacks what a script has just added
    if collection:
        return choose(layer, name=name, among=_shown_in(collection, layer))
    selected = []
    if by_selection:
        selected = sorted(layer.objects.selected, key=lambda obj: obj != layer.objects.active)
    return choose(layer, name=name, selected=selected)


def _shown_in(collection: str, layer: types.ViewLayer) -> list[types.Object]:
    if collection not in bpy.data.collections:
        raise AvaportError(f'No collection is named "{collection}"; check the name.')
    candidates = [obj for obj in bpy.data.collections[collection].all_objects if layer.objects.get(obj.name) == obj]
    if not any(obj.type in {"ARMATURE", "MESH"} or _instanced_rigs(obj, 0) for obj in candidates):
        raise AvaportError(f'The collection "{collection}" shows no avatar; add one, or include it in the view layer.')
    return candidates


def named_in_open_scene(name: str) -> str | None:
    """`name`, if an armature has it."""
    obj = bpy.context.view_layer.objects.get(name)
    return name if obj and obj.type == "ARMATURE" else None


@dataclass(frozen=True)
class _Survey:
    """The objects among which an avatar is looked for, sorted by what they can be to it."""

    candidates: list[types.Object]
    shown: list[types.Object]
    """Those that are visible and have geometry, or instance a collection."""
    meshes: list[types.Object]
    """The meshes among those that also render."""
    owners: dict[types.Object, types.Object | None]
    """The rig of each object that is shown or selected."""
    triangles: dict[types.Object, int]
    """For every rig, how many its meshes have."""
    rig_instancers: list[types.Object]
    """The empties that follow no rig, and show a collection with one."""

    def meshes_of(self, rig: types.Object | None) -> list[types.Object]:
        """None gives those that follow no rig."""
        return [mesh for mesh in self.meshes if self.owners[mesh] == rig]


class _Choice(NamedTuple):
    rig: types.Object | None
    meshes: list[types.Object]
    rivals: list[types.Object]
    """The rigs that might have been meant instead."""


def choose(
    layer: types.ViewLayer,
    *,
    name: str | None = None,
    selected: Sequence[types.Object] = (),
    among: list[types.Object] | None = None,
    instancers: tuple[types.Object, ...] = (),
) -> AvatarObjects:
    """Choose by name, else by the selection (active object first), else the rig with the most triangles."""
    candidates = list(layer.objects if among is None else among)
    survey = _survey(layer, candidates, selected, len(instancers))
    wanted = _wanted_instancers(survey, name, selected, len(instancers))
    if wanted:
        instancer, *rivals = wanted
        inner_name = None if name == instancer.name else name
        inner = list(instancer.instance_collection.all_objects)
        objects = choose(layer, name=inner_name, among=inner, instancers=(*instancers, instancer))
        return replace(objects, warnings=(*objects.warnings, *_rivalry(instancer, rivals)))

    picked = list(selected) if name is None else _named(survey, name)
    choice = _choice_of_picked(survey, picked, is_named=name is not None)
    if choice is None:
        if name is not None:
            raise AvaportError(f'"{name}" is no armature and shows no mesh; name the avatar\'s armature or mesh.')
        choice = _largest(survey, layer)
    return _gather(survey, choice, instancers, was_picked=bool(picked))


def _survey(
    layer: types.ViewLayer, candidates: list[types.Object], selected: Sequence[types.Object], depth: int
) -> _Survey:
    """`depth` counts the instanced collections around the candidates."""
    armatures = [obj for obj in candidates if obj.type == "ARMATURE"]
    widgets = {bone.custom_shape for obj in armatures if obj.pose for bone in obj.pose.bones}
    visible = [obj for obj in candidates if obj not in widgets and _is_visible(obj, None if depth else layer)]
    shown = [obj for obj in visible if obj.type in _SHOWN_TYPES or obj.instance_type == "COLLECTION"]
    meshes = [obj for obj in shown if obj.type == "MESH" and (not obj.hide_render or _is_switched(obj))]
    owners = {obj: rig_of(obj) for obj in {*shown, *selected}}
    triangles = dict.fromkeys([*map(rig_of, armatures), *filter(None, owners.values())], 0)
    for mesh in meshes:
        if owners[mesh]:
            triangles[owners[mesh]] += triangle_count(mesh)
    rig_instancers = [obj for obj in shown if not owners[obj] and _instanced_rigs(obj, depth)]
    return _Survey(candidates, shown, meshes, owners, triangles, rig_instancers)


def _wanted_instancers(
    survey: _Survey, name: str | None, selected: Sequence[types.Object], depth: int
) -> list[types.Object]:
    """The empties in whose collections the avatar is, if it is not among the candidates themselves."""
    instancers = survey.rig_instancers
    if name is None:
        picked = [obj for obj in selected if obj in instancers]
        has_own_avatar = any(survey.triangles.values())
        return picked if picked or has_own_avatar else instancers
    if any(obj.name == name and obj not in instancers for obj in survey.candidates):
        return []
    wanted = []
    for obj in instancers:
        rig_names = [rig.name for rig in _instanced_rigs(obj, depth)]
        if name == obj.name or name in rig_names:
            wanted.append(obj)
    return wanted


def _named(survey: _Survey, name: str) -> list[types.Object]:
    named = [obj for obj in survey.candidates if obj.name == name]
    if not named:
        known = listed(obj.name for obj in survey.triangles or survey.meshes)
        hint = f"; choose from {known}" if known else ""
        raise AvaportError(f'No object is named "{name}"{hint}.')
    return named


def _choice_of_picked(survey: _Survey, picked: list[types.Object], *, is_named: bool) -> _Choice | None:
    """The avatar that the picked objects, or their descendants, belong to."""
    family = [obj for obj in survey.candidates if obj in picked or any(above in picked for above in ancestors(obj))]
    rigs = [rig for rig in dict.fromkeys(map(rig_of, [*picked, *family])) if rig]
    if rigs:
        return _Choice(rigs[0], survey.meshes_of(rigs[0]), rigs[1:])
    unrigged = survey.meshes_of(None)
    loose = [mesh for mesh in unrigged if mesh in family]
    # Beside a rig, a mesh that is only selected is taken for a prop, unless it has shape keys.
    if loose and (is_named or not survey.triangles or any(mesh.data.shape_keys for mesh in loose)):
        roots = {_topmost(mesh) for mesh in loose}
        return _Choice(None, [mesh for mesh in unrigged if _topmost(mesh) in roots], [])
    return None


def _topmost(obj: types.Object) -> types.Object:
    return [obj, *ancestors(obj)][-1]


def _largest(survey: _Survey, layer: types.ViewLayer) -> _Choice:
    """The rig with the most triangles, and a visible one among equals; or all meshes, if there is no rig."""
    triangles = survey.triangles
    if not triangles and not survey.meshes:
        raise AvaportError(
            missing_libraries() or "The scene has no armature and no visible mesh; add or unhide an avatar first."
        )
    rig = max(triangles, key=lambda rig: (triangles[rig], rig.visible_get(view_layer=layer)), default=None)
    rivals = [other for other in triangles if other != rig and (triangles[other] or not triangles[rig])]
    return _Choice(rig, survey.meshes_of(rig), rivals)


def _gather(
    survey: _Survey, choice: _Choice, instancers: tuple[types.Object, ...], *, was_picked: bool
) -> AvatarObjects:
    """Add what else belongs to the chosen rig or meshes, and a warning for each kind of thing that is left out."""
    rig = choice.rig
    followers = [obj for obj in survey.shown if survey.owners[obj] == rig]
    remaining = [obj for obj in followers if obj not in choice.meshes and obj not in survey.rig_instancers]
    others = [obj for obj in remaining if _needs_stand_in(obj, choice)]
    rigs = []
    if rig:
        rigs = [rig, *(below for below in _rigs_below(rig) if below in survey.candidates)]
    objects = AvatarObjects(tuple(rigs), tuple(choice.meshes), others=tuple(others), instancers=instancers)

    rivals = choice.rivals if was_picked else [*choice.rivals, *survey.rig_instancers]
    if rivals:
        dependencies = objects.dependencies()
        rivals = [other for other in rivals if other not in dependencies]
    warnings = _rivalry(objects.lead, rivals)
    warnings += _left_out([obj for obj in remaining if obj not in others])
    if rig and not was_picked:
        strays = listed(mesh.name for mesh in survey.meshes_of(None))
        if strays:
            warnings.append(f'Left out because they do not follow "{rig.name}": {strays}. Parent them to keep them.')
    makers = [obj for obj in survey.candidates if _makes_instances(obj) and rig_of(obj) == rig]
    uncarried = listed(obj.name for obj in makers if obj not in others and obj not in survey.rig_instancers)
    if uncarried:
        warnings.append(f"The instances made by {uncarried} are left out. Make them real to keep them.")
    return replace(objects, warnings=tuple(warnings))


def _needs_stand_in(obj: types.Object, choice: _Choice) -> bool:
    """Whether an object that is no mesh is to be made one. Without a rig, it must hang from a chosen mesh."""
    is_meshable = obj.type in _MESHABLE_TYPES or obj.instance_type == "COLLECTION"
    if not is_meshable or obj.hide_render:
        return False
    return bool(choice.rig) or any(above in choice.meshes for above in ancestors(obj))


def _rivalry(chosen: types.Object, rivals: list[types.Object]) -> list[str]:
    """One warning, or none."""
    if not rivals:
        return []
    names = listed(other.name for other in rivals)
    return [f'"{chosen.name}" was taken as the avatar, and not {names}; choose with --object.']


def _left_out(objects: list[types.Object]) -> list[str]:
    """The warnings for objects that follow the avatar and are not read."""
    disabled = listed(obj.name for obj in objects if obj.type == "MESH" and obj.hide_render)
    not_meshes = listed(obj.name for obj in objects if obj.type != "MESH" and not obj.hide_render)
    warnings = []
    if disabled:
        warnings.append(f"Left out because they are disabled in renders: {disabled}.")
    if not_meshes:
        warnings.append(f"Left out because they are not meshes: {not_meshes}. Convert them to meshes to keep them.")
    return warnings


def _is_visible(obj: types.Object, layer: types.ViewLayer | None) -> bool:
    """On the present frame or another. An instanced collection's objects are in no layer."""
    if obj.hide_viewport:
        return obj.type == "MESH" and _is_switched(obj)
    return obj.visible_get(view_layer=layer) if layer else True


def _is_switched(obj: types.Object) -> bool:
    """Whether keys or drivers show and hide it."""
    is_keyed = any(curve.data_path in VISIBILITY and not curve.mute for curve in keyed_curves(obj))
    return is_keyed or any(curve.data_path in VISIBILITY and _driver_changes(curve, 1) for curve in drivers(obj))


def _instanced_rigs(obj: types.Object, depth: int) -> list[types.Object]:
    """The armatures in the collection that an empty shows."""
    if obj.instance_type != "COLLECTION" or not obj.instance_collection or depth >= _DEEPEST_INSTANCE:
        return []
    rigs = []
    for inner in obj.instance_collection.all_objects:
        if inner.type == "ARMATURE":
            rigs.append(inner)
        else:
            rigs += _instanced_rigs(inner, depth + 1)
    return rigs


def missing_libraries() -> str:
    """A sentence that names them, or nothing."""
    kinds = ("objects", "collections", "meshes", "armatures", "materials", "actions", "images", "node_groups")
    blocks = [block for kind in kinds for block in getattr(bpy.data, kind)]
    missing = [block for block in blocks if block.is_missing and block.library]
    if not missing:
        return ""
    files = sorted({PureWindowsPath(block.library.filepath.removeprefix("//")).name for block in missing})
    names = dict.fromkeys(block.name for block in missing)
    return (
        f"Left out because the linked {listed(files)} cannot be found, or lacks them: "
        f"{listed(names)}. Put that file back, or relocate it in the Outliner."
    )


def _rigs_below(rig: types.Object) -> list[types.Object]:
    return [obj for obj in rig.children_recursive if obj.type == "ARMATURE"]


def triangle_count(obj: types.Object) -> int:
    """A face with n corners has n - 2."""
    return len(obj.data.loops) - 2 * len(obj.data.polygons)


def _makes_instances(obj: types.Object) -> bool:
    hair = [system.settings for system in obj.particle_systems if system.settings.type == "HAIR"]
    return obj.instance_type != "NONE" or any(each.render_type in {"OBJECT", "COLLECTION"} for each in hair)


def rig_of(obj: types.Object, depth: int = 0) -> types.Object | None:
    """The topmost armature that deforms or carries an object, or else that of an object which it follows."""
    line = [obj, *ancestors(obj)]
    skinning = [skin.object for link in line for skin in armature_modifiers(link) if skin.object]
    for candidate in (*skinning, *line):
        if candidate.type == "ARMATURE":
            armatures = [link for link in (candidate, *ancestors(candidate)) if link.type == "ARMATURE"]
            return armatures[-1]
    if depth < _LONGEST_FOLLOWING:
        for leader in _followed_objects(obj):
            if rig := rig_of(leader, depth + 1):
                return rig
    return None


def _followed_objects(obj: types.Object) -> list[types.Object]:
    """Those that move it through its own or its ancestors' constraints, or deform it through its modifiers."""
    constraints = [constraint for link in (obj, *ancestors(obj)) for constraint in link.constraints]
    users: list[types.bpy_struct] = [each for each in constraints if each.type in _FOLLOWING_CONSTRAINTS]
    users += [target for user in users for target in getattr(user, "targets", ())]
    users += [modifier for modifier in obj.modifiers if modifier.type in _FOLLOWING_MODIFIERS]
    followed = [getattr(user, link, None) for user in users for link in ("target", "object")]
    return [other for other in followed if other]
