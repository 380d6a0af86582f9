"""Read a glTF with whichever of VRM's extensions it has."""

from dataclasses import replace
from pathlib import Path

from ...core.errors import require
from ...core.report import Report
from ...humanoid.roles import PARENTS, VRM_BONES
from ...model.avatar import Avatar
from ...model.components.credits import Credits
from ...model.components.humanoid_map import HumanoidMap
from ...model.components.vrm_origin import VrmOrigin
from ..gltf import claims
from ..gltf.document import Document, DracoDecoder
from ..gltf.entries import Entry
from ..gltf.nodes import Nodes
from ..gltf.reading import finished, naming_faults, read_scene
from ..units import with_unit_by_size
from . import animation, licence, new_reading, old_reading
from .terms import OLD_BONES


def decode(data: bytes, path: Path, report: Report, draco: DracoDecoder | None = None) -> Avatar:
    with naming_faults(path):
        document = Document(data, path, draco)
        claims.check(document)
        root, nodes = document.root, Nodes(document)
        new, old, clip = map(root.extension, ("VRMC_vrm", "VRM", "VRMC_vrm_animation"))
        if not (vrm := new or old or clip):
            return with_unit_by_size(finished(new_reading.with_toon(read_scene(nodes, report))))
        roles = _roles(vrm.table("humanoid"), nodes, is_old=vrm is old, may_lack=vrm is clip)
        named = (
            set()
            if vrm is clip
            else old_reading.named_nodes(vrm, nodes)
            if vrm is old
            else new_reading.named_nodes(nodes)
        )
        parts = {node for node in nodes.below(roles.values()) if "mesh" not in nodes.entries[node]}
        bones = {*roles.values(), *named, *(parts - nodes.above(roles.values()) if vrm is clip else parts)}
        nodes.order = nodes.below(nodes.tops_of([*nodes.order, *sorted(bones)]))
        scene = read_scene(nodes, report, bones)
        humanoid = HumanoidMap({role: scene.rig.names[node] for role, node in roles.items()})
        scene = replace(scene, avatar=scene.avatar.with_components(humanoid, VrmOrigin(0 if vrm is old else 1)))
        if vrm is clip:
            return finished(animation.with_acting(scene, vrm, path.stem))
        avatar = (old_reading if vrm is old else new_reading).with_components(scene, vrm)
        terms = licence.terms_of(vrm.table("meta").values)
        terms |= (
            {}
            if licence.are_a_vrms(terms)
            else {"allowedUserName": "OnlyAuthor"}
            if vrm is old
            else {"licenseUrl": licence.LICENCE_URL}
        )
        name = (terms.get("name") or terms.get("title") or path.stem)[:200]
        return finished(replace(avatar, name=name).with_components(Credits(terms)))


def _roles(humanoid: Entry, nodes: Nodes, *, is_old: bool, may_lack: bool) -> dict[str, int]:
    if is_old:
        renamed = {old: new for new, old in OLD_BONES.items()}
        entries = {renamed.get(name := each.text("bone"), name): each for each in humanoid.rows("humanBones")}
    else:
        entries = {role: humanoid.table("humanBones", role) for role in humanoid.table("humanBones")}
        if any(role.endswith("ThumbIntermediate") for role in entries):  # as in some betas
            entries = {
                {old: new for new, old in OLD_BONES.items()}.get(role, role): each for role, each in entries.items()
            }
    roles = {
        role: node
        for role, each in entries.items()
        if role in PARENTS and (node := each.index("node", "nodes")) is not None
    }
    lacking = [role for role in VRM_BONES[1] if role not in roles]
    require(not lacking or (may_lack and roles), f"its humanoid lacks the required bones {', '.join(lacking)}")
    for role, node in roles.items():
        first = next(other for other in roles if roles[other] == node)
        require(first == role, f'its humanoid has the node "{nodes.name(node)}" as both {first} and {role}')
    return roles
