"""Read a glTF with whichever of VRM's extensions it has."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from ...core.errors import require
from ...core.report import Report
from ...humanoid.roles import PARENTS, VRM_BONES
from ...model.avatar import Avatar
from ...model.components.credits import Credits
from ...model.components.humanoid_map import HumanoidMap
from ...model.components.vrm_origin import VrmOrigin
from ..gltf import claims, unread
from ..gltf.document import Document, DracoDecoder
from ..gltf.entries import LONGEST_NAME, Entry
from ..gltf.nodes import Nodes
from ..gltf.reading import Scene, finished, naming_faults, read_scene
from ..units import with_unit_by_size
from . import animation, licence, new_reading, old_reading
from .terms import OLD_BONES

_ROLES_OF_OLD_BONES = {old: new for new, old in OLD_BONES.items()}


def decode(
    data: bytes, path: Path, report: Report, draco: DracoDecoder | None = None, wanted: str | None = None
) -> Avatar:
    """`wanted` names the character to take, where a glTF has several."""
    with naming_faults(path):
        document = Document(data, path, draco)
        unread.check_required(document)
        claims.check(document)
        avatar = _read_any(Nodes(document), report, wanted)
        unread.warn_of_unread(document, report)
        return avatar


def _read_any(nodes: Nodes, report: Report, wanted: str | None) -> Avatar:
    new, old, clip = map(nodes.document.root.extension, ("VRMC_vrm", "VRM", "VRMC_vrm_animation"))
    if new:
        return finished(_read_new(new, nodes, report))
    if old:
        return finished(_read_old(old, nodes, report))
    if clip:
        return finished(_read_animation(clip, nodes, report))
    avatar = new_reading.with_toon(read_scene(nodes, report, wanted=wanted))
    return with_unit_by_size(finished(avatar))


def _read_new(vrm: Entry, nodes: Nodes, report: Report) -> Avatar:
    roles = _checked_roles(_new_human_bones(vrm), nodes)
    other_bones = new_reading.named_nodes(nodes) | _body_nodes(roles, nodes)
    scene = _read_humanoid(nodes, report, roles, other_bones, version=1)
    avatar = new_reading.with_components(scene, vrm)
    return _with_meta(avatar, vrm, nodes.document.path, strictest={"licenseUrl": licence.LICENCE_URL})


def _read_old(vrm: Entry, nodes: Nodes, report: Report) -> Avatar:
    roles = _checked_roles(_old_human_bones(vrm), nodes)
    other_bones = old_reading.named_nodes(vrm, nodes) | _body_nodes(roles, nodes)
    scene = _read_humanoid(nodes, report, roles, other_bones, version=0)
    avatar = old_reading.with_components(scene, vrm)
    return _with_meta(avatar, vrm, nodes.document.path, strictest={"allowedUserName": "OnlyAuthor"})


def _read_animation(vrm: Entry, nodes: Nodes, report: Report) -> Avatar:
    roles = _checked_roles(_new_human_bones(vrm), nodes, may_lack_some=True)
    other_bones = _body_nodes(roles, nodes) - nodes.above(roles.values())
    scene = _read_humanoid(nodes, report, roles, other_bones, version=1)
    return animation.with_acting(scene, vrm, nodes.document.path.stem)


def _read_humanoid(
    nodes: Nodes, report: Report, roles: dict[str, int], other_bones: set[int], version: Literal[0, 1]
) -> Scene:
    bones = {*roles.values(), *other_bones}
    nodes.order = nodes.whole_trees([*nodes.order, *sorted(bones)])  # the scene may leave some out
    scene = read_scene(nodes, report, bones)
    humanoid = HumanoidMap({role: scene.rig.names[node] for role, node in roles.items()})
    return replace(scene, avatar=scene.avatar.with_components(humanoid, VrmOrigin(version)))


def _body_nodes(roles: dict[str, int], nodes: Nodes) -> set[int]:
    """All at and below the humanoid's bones, apart from meshes."""
    return {node for node in nodes.below(roles.values()) if "mesh" not in nodes.entries[node]}


def _with_meta(avatar: Avatar, vrm: Entry, path: Path, strictest: dict[str, str]) -> Avatar:
    """With its name and credits. A meta that names no licence gets the `strictest` terms of its version."""
    terms = licence.terms_of(vrm.table("meta").values)
    if not licence.are_a_vrms(terms):
        terms |= strictest
    name = terms.get("name") or terms.get("title") or path.stem
    return replace(avatar, name=name[:LONGEST_NAME]).with_components(Credits(terms))


def _new_human_bones(vrm: Entry) -> dict[str, Entry]:
    """By their role."""
    table = vrm.table("humanoid", "humanBones")
    bones = {name: table.table(name) for name in table}
    if any(name.endswith("ThumbIntermediate") for name in bones):  # as in some betas
        return {_ROLES_OF_OLD_BONES.get(name, name): entry for name, entry in bones.items()}
    return bones


def _old_human_bones(vrm: Entry) -> dict[str, Entry]:
    """By their role."""
    bones = {}
    for entry in vrm.table("humanoid").rows("humanBones"):
        name = entry.text("bone")
        bones[_ROLES_OF_OLD_BONES.get(name, name)] = entry
    return bones


def _checked_roles(human_bones: dict[str, Entry], nodes: Nodes, *, may_lack_some: bool = False) -> dict[str, int]:
    """The node of each role that we know."""
    roles = {}
    for role, entry in human_bones.items():
        node = entry.index("node", "nodes") if role in PARENTS else None
        if node is not None:
            roles[role] = node
    lacking = [role for role in VRM_BONES[1] if role not in roles]
    require(not lacking or (may_lack_some and roles), f"its humanoid lacks the required bones {', '.join(lacking)}")
    first_roles: dict[int, str] = {}
    for role, node in roles.items():
        first = first_roles.setdefault(node, role)
        require(first == role, f'its humanoid has the node "{nodes.name(node)}" as both {first} and {role}')
    return roles
