"""Decide which objects of a scene are the avatar."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import cast

import bpy
from bpy import types

from ...core.errors import AvaportError
from ...core.report import listed
from .. import compat
from ..rollback import keyed_curves

_SHOWN_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD", "GPENCIL", "GREASEPENCIL"}
_MESHABLE_TYPES = {"CURVE", "SURFACE", "FONT", "META", "CURVES"}
_DEEPEST_INSTANCE = 8
VISIBILITY = {"hide_viewport", "hide_render"}
_FRAME = re.compile(r"\bframe(_current|_current_final|_float)?\b")
_LINKS = ("target", "pole_target", "object", "object_from", "object_to", "offset_object", "mirror_object")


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

    def dependencies(self) -> list[compat.Animated]:
        """These objects and every data-block that can move it: parents, targets and the sources of drivers."""
        found: dict[compat.Animated, None] = dict.fromkeys([*self.rigs, *self.meshes, *self.others, *self.instancers])
        waiting = list(found)
        while waiting:
            for block in needs(waiting.pop()):
                if block not in found:
                    found[block] = None
                    waiting.append(block)
        return list(found)


def ancestors(obj: types.Object) -> Iterator[types.Object]:
    while obj := obj.parent:
        yield obj


def needs(block: compat.Animated) -> Iterator[compat.Animated]:
    """The data-blocks on which this one depends directly."""
    if block.id_type == "OBJECT":
        bones = block.pose.bones if block.pose else ()
        users = [*block.constraints, *block.modifiers, *(c for bone in bones for c in bone.constraints)]
        users += [target for user in users for target in getattr(user, "targets", ())]
        linked = [block.parent, block.data, getattr(block.data, "shape_keys", None)]
        linked += [getattr(user, link, None) for user in users for link in _LINKS]
        yield from (cast("compat.Animated", other) for other in linked if hasattr(other, "id_type"))
    for curve in drivers(block):
        yield from (
            cast("compat.Animated", target.id)
            for variable in curve.driver.variables
            for target in variable.targets
            if target.id
        )


def drivers(block: types.ID) -> list[types.FCurve]:
    animation = getattr(block, "animation_data", None)
    return [curve for curve in animation.drivers if not curve.mute] if animation else []


def follows_time(curve: types.FCurve) -> bool:
    """Whether a driver reads the scene's frame."""
    driver = curve.driver
    paths = [target.data_path for variable in driver.variables for target in variable.targets]
    return any(map(_FRAME.search, [*paths, driver.expression] if driver.type == "SCRIPTED" else paths))


def node_trees(tree: types.NodeTree) -> Iterator[types.NodeTree]:
    """A node tree and the groups inside it."""
    trees = [tree] if tree else []
    for reached in trees:
        yield reached
        trees += {getattr(node, "node_tree", None) for node in reached.nodes}.difference([None, *trees])


def in_open_scene(
    name: str | None = None, *, by_selection: bool = False, collection: str = "", drawing: bool = False
) -> AvatarObjects:
    layer = bpy.context.view_layer
    if not drawing:
        layer.update()  # or it lacks what a script has just added
    selected = sorted(layer.objects.selected, key=lambda obj: obj != layer.objects.active) if by_selection else []
    among = _shown_in(collection, layer) if collection else None
    return choose(layer, name=name, selected=[] if collection else selected, among=among)


def _shown_in(collection: str, layer: types.ViewLayer) -> list[types.Object]:
    if collection not in bpy.data.collections:
        raise AvaportError(f'No collection is named "{collection}"; check the name.')
    candidates = [obj for obj in bpy.data.collections[collection].all_objects if layer.objects.get(obj.name) == obj]
    if not any(obj.type in {"ARMATURE", "MESH"} or _linked_rigs(obj, 0) for obj in candidates):
        raise AvaportError(f'The collection "{collection}" shows no avatar; add one, or include it in the view layer.')
    return candidates


def named_in_open_scene(name: str) -> str | None:
    """`name`, if an armature has it."""
    return name if getattr(bpy.context.view_layer.objects.get(name), "type", "") == "ARMATURE" else None


def choose(
    layer: types.ViewLayer,
    *,
    name: str | None = None,
    selected: Iterable[types.Object] = (),
    among: list[types.Object] | None = None,
    instancers: tuple[types.Object, ...] = (),
) -> AvatarObjects:
    """Choose by name, else by the selection (active object first), else the rig with the most triangles."""
    candidates = list(layer.objects if among is None else among)
    widgets = {bone.custom_shape for obj in candidates if obj.pose for bone in obj.pose.bones}
    visible = [obj for obj in candidates if obj not in widgets and _is_visible(obj, None if instancers else layer)]
    shown = [obj for obj in visible if obj.type in _SHOWN_TYPES or obj.instance_type == "COLLECTION"]
    meshes = [obj for obj in shown if obj.type == "MESH" and (not obj.hide_render or has_visibility_keys(obj))]
    owners = {obj: rig_of(obj) for obj in {*shown, *selected}}
    rigs = [*(rig_of(obj) for obj in candidates if obj.type == "ARMATURE"), *filter(None, owners.values())]
    weights = {rig: sum(triangle_count(mesh) for mesh in meshes if owners[mesh] == rig) for rig in rigs}

    linked = [obj for obj in shown if not owners[obj] and _linked_rigs(obj, len(instancers))]
    wanted = [obj for obj in linked if name in {obj.name, *(rig.name for rig in _linked_rigs(obj, len(instancers)))}]
    if name is None:
        wanted = [obj for obj in selected if obj in linked] or ([] if any(weights.values()) else linked)
    if wanted and not any(obj.name == name for obj in candidates if obj not in linked):
        inner = list(wanted[0].instance_collection.all_objects)
        name = None if name == wanted[0].name else name
        objects = choose(layer, name=name, among=inner, instancers=(*instancers, wanted[0]))
        return replace(objects, warnings=(*objects.warnings, *_rivalry(wanted[0], wanted[1:])))

    def heaviest(options: Iterable[types.Object]) -> types.Object | None:
        return max(options, key=lambda rig: (weights.get(rig, 0), rig.visible_get(view_layer=layer)), default=None)

    if name is not None:
        picked = [obj for obj in candidates if obj.name == name]
        if not picked:
            known = listed(obj.name for obj in (list(weights) or meshes))
            raise AvaportError(f'No object is named "{name}"' + (f"; choose from {known}." if known else "."))
    else:
        picked = list(selected)
    family = [t for t in candidates if t in picked or any(above in picked for above in ancestors(t))]
    picked_rigs = list(dict.fromkeys(filter(None, map(rig_of, [*picked, *family]))))
    loose = [mesh for mesh in meshes if mesh in family and not owners[mesh]]
    if picked_rigs:
        rig, rivals = picked_rigs[0], picked_rigs[1:]
    elif loose and (name is not None or not weights or any(mesh.data.shape_keys for mesh in loose)):
        rig, rivals, meshes = None, [], _with_relatives(loose, [mesh for mesh in meshes if not owners[mesh]])
    elif name is not None:
        raise AvaportError(f'"{name}" is no armature and shows no mesh; name the avatar\'s armature or mesh.')
    else:
        rig = heaviest(weights)
        rivals = [other for other in weights if other != rig and (weights[other] or not weights[rig])]
    if rig is None and not meshes:
        raise AvaportError(
            missing_libraries() or "The scene has no armature and no visible mesh; add or unhide an avatar first."
        )

    members = [mesh for mesh in meshes if owners[mesh] == rig]
    left = [obj for obj in shown if obj not in members and owners[obj] == rig and obj not in linked]
    meshable = (obj for obj in left if obj.type in _MESHABLE_TYPES or obj.instance_type == "COLLECTION")
    others = [obj for obj in meshable if not obj.hide_render and (rig or any(a in members for a in ancestors(obj)))]
    left = [obj for obj in left if obj not in others]
    own_rigs = [rig, *(t for t in rigs_below(rig) if t in candidates)] if rig else []
    objects = AvatarObjects(tuple(own_rigs), tuple(members), others=tuple(others), instancers=instancers)
    rivals += [] if picked else linked
    warnings = _rivalry(objects.lead, [other for other in rivals if other not in objects.dependencies()])
    if names := [obj.name for obj in left if obj.type == "MESH" and obj.hide_render]:
        warnings.append(f"Left out because they are disabled in renders: {listed(names)}.")
    if names := [obj.name for obj in left if obj.type != "MESH" and not obj.hide_render]:
        warnings.append(f"Left out because they are not meshes: {listed(names)}. Convert them to meshes to keep them.")
    if rig and not picked and (names := [mesh.name for mesh in meshes if not owners[mesh]]):
        warnings.append(f'Left out because they do not follow "{rig.name}": {listed(names)}. Parent them to keep them.')
    if names := [
        obj.name for obj in candidates if _instances(obj) and rig_of(obj) == rig and obj not in (*others, *linked)
    ]:
        warnings.append(f"The instances made by {listed(names)} are left out. Make them real to keep them.")
    return replace(objects, warnings=tuple(warnings))


def _rivalry(chosen: types.Object, rivals: list[types.Object]) -> list[str]:
    names = listed(other.name for other in rivals)
    return [f'"{chosen.name}" was taken as the avatar, and not {names}; choose with --object.'] if rivals else []


def _is_visible(obj: types.Object, layer: types.ViewLayer | None) -> bool:
    """Now, or on some frame. An instanced collection's objects are in no layer."""
    if obj.hide_viewport:
        return obj.type == "MESH" and has_visibility_keys(obj)
    return obj.visible_get(view_layer=layer) if layer else True


def has_visibility_keys(obj: types.Object) -> bool:
    return any(curve.data_path in VISIBILITY and not curve.mute for curve in keyed_curves(obj))


def _linked_rigs(obj: types.Object, depth: int) -> list[types.Object]:
    """The armatures in the collection that an empty shows."""
    if obj.instance_type != "COLLECTION" or not obj.instance_collection or depth >= _DEEPEST_INSTANCE:
        return []
    inner = obj.instance_collection.all_objects
    return [rig for each in inner for rig in ([each] if each.type == "ARMATURE" else _linked_rigs(each, depth + 1))]


def missing_libraries() -> str:
    """A sentence that names them, or nothing."""
    kinds = (bpy.data.objects, bpy.data.collections, bpy.data.meshes, bpy.data.armatures, bpy.data.materials)
    blocks = [block for kind in (*kinds, bpy.data.actions, bpy.data.images, bpy.data.node_groups) for block in kind]
    if not (missing := [block for block in blocks if block.is_missing and block.library]):
        return ""
    paths = sorted({PureWindowsPath(block.library.filepath.removeprefix("//")).name for block in missing})
    return (
        f"Left out because the linked {listed(paths)} cannot be found, or lacks them: "
        f"{listed(dict.fromkeys(block.name for block in missing))}. Put that file back, or relocate it in the Outliner."
    )


def rigs_below(rig: types.Object) -> list[types.Object]:
    return [obj for obj in rig.children_recursive if obj.type == "ARMATURE"]


def triangle_count(obj: types.Object) -> int:
    return len(obj.data.loops) - 2 * len(obj.data.polygons)


def _instances(obj: types.Object) -> bool:
    return obj.instance_type != "NONE" or any(system.settings.type == "HAIR" for system in obj.particle_systems)


def _with_relatives(picked: list[types.Object], meshes: list[types.Object]) -> list[types.Object]:
    roots = {[mesh, *ancestors(mesh)][-1] for mesh in picked}
    return [mesh for mesh in meshes if [mesh, *ancestors(mesh)][-1] in roots]


def rig_of(obj: types.Object, depth: int = 0) -> types.Object | None:
    """The topmost armature that deforms or carries an object."""
    line = [obj, *ancestors(obj)]
    skins = [m.object for link in line for m in link.modifiers if isinstance(m, types.ArmatureModifier) and m.object]
    rig = next((link for link in [*skins, *line] if link.type == "ARMATURE"), None)
    if rig:
        return [link for link in [rig, *ancestors(rig)] if link.type == "ARMATURE"][-1]
    followers: list[types.bpy_struct] = [
        c for link in line for c in link.constraints if c.type in {"CHILD_OF", "COPY_TRANSFORMS", "ARMATURE"}
    ]
    followers += [target for c in followers for target in getattr(c, "targets", ())]
    followers += [m for m in obj.modifiers if m.type in {"SURFACE_DEFORM", "MESH_DEFORM", "HOOK", "LATTICE"}]
    leaders = filter(None, (getattr(user, link, None) for user in followers for link in ("target", "object")))
    return next(filter(None, (rig_of(leader, depth + 1) for leader in leaders)), None) if depth < 4 else None
