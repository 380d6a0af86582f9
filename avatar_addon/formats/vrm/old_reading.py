"""VRM 0.x's extension as components, and the avatar turned to face as 1.0 does."""

import re
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from ...core.names import free_name
from ...geometry import rotations
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.component import Vector, vector
from ...model.components.expressions import PRESETS, ColourBind, Expression, Expressions, TextureBind
from ...model.components.first_person import FirstPerson, Seen
from ...model.components.gaze import Gaze, GazeRange
from ...model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from ...model.components.thumbnail import Thumbnail
from ...model.material import Map, Material, Toon, to_linear
from ...model.mesh import Mesh
from ..gltf.entries import Entry
from ..gltf.nodes import FROM_Y_UP, Nodes
from ..gltf.reading import Scene
from .new_reading import four_numbers, key_bind
from .terms import HALF_TURN, OLD_COLOURS, OLD_OUTLINES, OLD_PRESETS, OLD_TEXTURES, RANGES, TOON_TEXTURES

_LINEAR_EMISSION_SINCE = 107  # UniVRM's minor version


def named_nodes(vrm: Entry, nodes: Nodes) -> set[int]:
    """Those that springs need as bones."""
    springs = vrm.table("secondaryAnimation")
    named = [group.index("node", "nodes") for group in springs.rows("colliderGroups")]
    named += [group.index("center", "nodes") for group in springs.rows("boneGroups")]
    named += nodes.below(root for group in springs.rows("boneGroups") for root in group.indices("bones", "nodes"))
    return {node for node in named if node is not None}


def with_components(scene: Scene, vrm: Entry) -> Avatar:
    view, materials = vrm.table("firstPerson"), _materials(scene, vrm)
    seen = {
        mesh.name: each.choice("firstPersonFlag", get_args(Seen), "auto")
        for each in view.rows("meshAnnotations")
        for mesh in _meshes_of(scene, each).values()
    }
    texture = vrm.table("meta").index("texture", "textures")
    thumbnail = None if texture is None else scene.textures.source_of(vrm.root.row("textures", texture))
    avatar = replace(scene.avatar, materials=materials, images=tuple(scene.textures.images)).with_components(
        _expressions(scene, vrm.table("blendShapeMaster").rows("blendShapeGroups")),
        _gaze(scene, view) if "firstPerson" in vrm else Gaze(),
        FirstPerson(seen),
        _springs(scene, vrm.table("secondaryAnimation")),
        Thumbnail(None if thumbnail is None else scene.textures.image(thumbnail)),
    )
    avatar = edits.transform(avatar, HALF_TURN, 1.0, np.zeros(3))
    return edits.with_bone_axes(avatar, rotations.nearest_rotation(avatar.skeleton.rest[:, :3, :3]) * (-1, 1, -1))


def _from_unity(entry: Entry, name: str, *default: float) -> tuple[float, ...]:
    x, y, z = (entry.table(name).number(axis, usual) for axis, usual in zip("xyz", default, strict=True))
    return x, y, -z


def _meshes_of(scene: Scene, owner: Entry) -> dict[int, Mesh]:
    index = owner.index("mesh", "meshes")
    return {node: mesh for node, mesh in scene.meshes.items() if scene.rig.nodes.entries[node].size("mesh") == index}


def _expressions(scene: Scene, groups: list[Entry]) -> Expressions:
    """A custom one whose name means a preset becomes that, unless another has it."""
    presets = {old: new for new, old in OLD_PRESETS.items()}
    names = [presets.get(group.text("presetName").lower(), "") for group in groups]
    presets |= {name.lower(): name for name in PRESETS}
    for index, group in enumerate(groups):
        if not names[index] or names[index] in names[:index]:
            label = group.text("name") or "Expression"
            names[index] = free_name(
                label if presets.get(label.lower(), names[0]) in names else presets.get(label.lower(), label), names
            )
    return Expressions(tuple(_expression(scene, name, group) for name, group in zip(names, groups, strict=True)))


def _expression(scene: Scene, name: str, group: Entry) -> Expression:
    binds = [(node, bind) for bind in group.rows("binds") for node in _meshes_of(scene, bind)]
    keys = [each for node, bind in binds for each in key_bind(scene, node, bind, bind.number("weight", 100) / 100)]
    kinds: dict[str, Any] = {old: new for new, old in OLD_COLOURS.items()}
    colours, textures = [], []
    for bind in group.rows("materialValues"):
        field, (a, b, c, d) = bind.text("propertyName"), four_numbers(bind)
        for entry, material in zip(group.root.rows("materials"), scene.avatar.materials, strict=False):
            if entry.text("name") == bind.text("materialName") and field in kinds:
                colours.append(ColourBind(material.name, kinds[field], (a, b, c, d)))
            elif entry.text("name") == bind.text("materialName") and field.startswith("_MainTex_ST"):
                (a, c), (b, d) = (
                    (1.0, 0.0) if field.endswith("_T") else (a, c),
                    (1.0, 0.0) if field.endswith("_S") else (b, d),
                )
                textures.append(TextureBind(material.name, (a, b), (c, 1 - d - b)))
    return Expression(
        name, tuple(keys), tuple(colours), tuple(textures), group.flag("isBinary"), label=group.text("name")
    )


def _gaze(scene: Scene, view: Entry) -> Gaze:
    by_bone, head = view.text("lookAtTypeName") != "BlendShape", scene.avatar.roles["head"]
    tables = {name: view.table("lookAt" + field) for name, field in RANGES.items()}
    ranges = {
        n: GazeRange(t.number("xRange", 90), t.number("yRange", 10 if by_bone else 1), t.numbers("curve"))
        for n, t in tables.items()
    }
    origin = scene.rig.point(
        scene.rig.bone_nodes[scene.avatar.skeleton.names.index(head)],
        _from_unity(view, "firstPersonBoneOffset", 0, 0.06, 0),
    )
    return Gaze(head, origin, "bone" if by_bone else "expression", **ranges)


def _springs(scene: Scene, table: Entry) -> Springs:
    """All below a root swings. A chain follows first children, and each other child begins one."""
    rig, colliders, groups, chains, taken = scene.rig, list[Collider](), [], [], set[int]()
    for group in table.rows("colliderGroups"):
        first, node = len(colliders), group.index("node", "nodes")
        for each in group.rows("colliders"):
            if node is not None:
                centre = rig.point(node, _from_unity(each, "offset", 0, 0, 0))
                colliders.append(Collider(rig.names[node], "sphere", centre, centre, each.number("radius", 0)))
        groups.append(ColliderGroup("", tuple(range(first, len(colliders)))))
    for group in table.rows("boneGroups"):
        joint = Joint(
            "",
            group.number("stiffiness", 1),
            group.number("dragForce", 0.4),
            group.number("gravityPower", 0),
            vector(FROM_Y_UP[:3, :3] @ _from_unity(group, "gravityDir", 0, -1, 0)),
            group.number("hitRadius", 0.02),
        )
        centre_node, hit = group.index("center", "nodes"), tuple(group.indices("colliderGroups", len(groups)))
        for node in rig.nodes.below(group.indices("bones", "nodes")):
            line = [] if node in taken else [node]
            while line and (below := rig.nodes.children[line[-1]]) and below[0] not in taken:
                line.append(below[0])
            taken.update(line)
            if line:
                joints = tuple(replace(joint, bone=rig.names[each]) for each in line)
                chains.append(
                    Chain(
                        group.text("comment"),
                        joints,
                        centre="" if centre_node is None else rig.names[centre_node],
                        groups=hit,
                    )
                )
    return Springs(tuple(chains), tuple(colliders), tuple(groups))


def _materials(scene: Scene, vrm: Entry) -> tuple[Material, ...]:
    materials, rows = list(scene.avatar.materials), vrm.rows("materialProperties")[: vrm.root.count("materials")]
    version = re.match(r"UniVRM-0\.(\d{1,6})", vrm.text("exporterVersion"))
    for index, row in enumerate(rows):
        if row.text("shader") == "VRM/MToon":
            materials[index] = _toon(scene, materials[index], row)
        elif row.text("shader").startswith("VRM/Unlit"):
            materials[index] = replace(materials[index], unlit=True)
        elif version and int(version[1]) < _LINEAR_EMISSION_SINCE:
            glow = np.array(materials[index].emission)
            materials[index] = replace(
                materials[index], emission=vector(to_linear(glow / max(1, *glow)) * max(1, *glow))
            )
    for writes_depth in (False, True):  # Unity's queues become ranks: up to 0, or from 0 for those that write depth
        queues = {
            index: row.number("renderQueue", 0)
            for index, row in enumerate(rows)
            if (toon := materials[index].toon)
            and materials[index].alpha_mode == "blend"
            and toon.writes_depth == writes_depth
        }
        ranks = sorted(set(queues.values()))
        for index, queue in queues.items():
            offset = min(9, ranks.index(queue)) if writes_depth else max(-9, ranks.index(queue) - len(ranks) + 1)
            materials[index] = replace(
                materials[index], toon=replace(materials[index].toon or Toon(), queue_offset=offset)
            )
    return tuple(materials)


def _toon(scene: Scene, plain: Material, row: Entry) -> Material:
    number, vectors, keywords = (
        row.table("floatProperties").number,
        row.table("vectorProperties"),
        row.table("keywordMap"),
    )

    def colour(name: str, *default: float) -> Vector:
        return vector(to_linear(np.array(vectors.numbers(name, *default))))

    blend = number("_BlendMode", 2 if keywords.flag("_ALPHABLEND_ON") else keywords.flag("_ALPHATEST_ON"))
    mode = "blend" if blend >= 2 else "mask" if blend else "opaque"
    u, v, width, height = vectors.numbers("_MainTex", 0, 0, 1, 1)
    maps: dict[str, Map] = {}
    for role, name in OLD_TEXTURES.items():
        placement = Map(0) if role == "matcap" else Map(0, offset=(u, v), scale=(width, height))
        channels = {role: TOON_TEXTURES.get(role, ("", "rgb"))[1]} | (
            {"alpha": "a"} if role == "colour" and blend else {}
        )
        maps |= scene.textures.maps_of(row.table("textureProperties").index(name, "textures"), placement, channels)
    shift, outline = number("_ShadeShift", 0), list(OLD_OUTLINES)[int(min(2, max(0, number("_OutlineWidthMode", 0))))]
    blur = (1 - number("_ShadeToony", 0.9)) * (1 - shift)
    toon = Toon(
        shade=colour("_ShadeColor", 0.97, 0.81, 0.86),
        shading_shift=-shift - blur / 2,
        toony=1 - blur / 2,
        gi_equalisation=1 - number("_IndirectLightIntensity", 0.1),
        matcap=(1.0, 1.0, 1.0) if "matcap" in maps else (0.0, 0.0, 0.0),
        rim=colour("_RimColor", 0, 0, 0),
        rim_power=number("_RimFresnelPower", 1),
        rim_lift=number("_RimLift", 0),
        rim_lighting=number("_RimLightingMix", 0),
        outline=outline,  # type: ignore[arg-type]
        outline_width=number("_OutlineWidth", 0) / OLD_OUTLINES[outline],
        outline_colour=colour("_OutlineColor", 0, 0, 0),
        outline_lighting=number("_OutlineLightingMix", 1) * (number("_OutlineColorMode", 0) == 1),
        scroll_u=number("_UvAnimScrollX", 0),
        scroll_v=0.0 - number("_UvAnimScrollY", 0),
        spin=number("_UvAnimRotation", 0) * 2 * np.pi,
        writes_depth=mode == "blend" and number("_ZWrite", blend == 3) == 1,
    )
    return Material(
        plain.name,
        colour("_Color", 1, 1, 1),
        vectors.numbers("_Color", 1, 1, 1, 1)[3] if blend else 1.0,
        emission=vectors.numbers("_EmissionColor", 0, 0, 0),
        normal_strength=number("_BumpScale", 1),
        alpha_mode=mode,
        cutoff=number("_Cutoff", 0.5),
        unlit=True,
        culled=number("_CullMode", 2) != 0,
        maps=maps,
        toon=toon,
    )
