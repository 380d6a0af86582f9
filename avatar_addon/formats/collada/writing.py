"""Write an avatar as COLLADA 1.4.1, laid out as Blender 4.5 reads it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
from lxml import etree

from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry.arrays import Array, number_rows
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.material import Material, to_srgb
from ...model.mesh import Mesh
from ..xml_text import Element

_NAMESPACE = "http://www.collada.org/2005/11/COLLADASchema"
_CARRIED_MAPS = {"colour", "emission", "alpha", "normal"}
_DATE = "2000-01-01T00:00:00Z"  # the schema wants one, and the same avatar should give the same bytes


def _add(parent: Element, tag: str, content: Any = None, /, **attributes: Any) -> Element:
    """`tag` may be a path. `content` is text, or numbers. Attributes that are None are left out."""
    for name in tag.split("/"):
        parent = etree.SubElement(parent, f"{{{_NAMESPACE}}}{name}")
    parent.attrib.update({name: str(value) for name, value in attributes.items() if value is not None})
    if content is not None:
        parent.text = (
            content
            if isinstance(content, str)
            else " ".join(map("{:.8g}".format, np.ravel(np.round(content, 9) + 0).tolist()))
        )
    return parent


def _token(name: str) -> str:
    """The schema lets a name hold only what an XML name can."""
    plain = re.sub(r"[^A-Za-z0-9_.\-\xc0-\xd6\xd8-\xf6\u3041-\u3094\u30a1-\u30fa\u4e00-\u9fa5]", "_", name)
    return plain if re.match(r"[^0-9.\-]", plain) else "_" + plain


def _source(
    parent: Element, name: str, rows: Array | Sequence[str], parameters: str, kind: str = "float", title: str = ""
) -> str:
    source, is_text = _add(parent, "source", id=name, name=_token(title) if title else None), kind in {"Name", "IDREF"}
    count = len(rows) if is_text else np.size(rows)
    _add(
        source,
        f"{kind if is_text else 'float'}_array",
        " ".join(rows) if is_text else rows,
        id=f"{name}-array",
        count=count,
    )
    accessor = _add(
        source, "technique_common/accessor", source=f"#{name}-array", count=len(rows), stride=count // max(1, len(rows))
    )
    for parameter in parameters.split():
        _add(accessor, "param", name=parameter, type=kind.replace("Name", "name"))
    return f"#{name}"


def _inputs(parent: Element, tag: str, sources: dict[str, str], **attributes: Any) -> None:
    holder = _add(parent, tag, **attributes)
    for semantic, source in sources.items():
        _add(holder, "input", semantic=semantic, source=source)


def carried_images(avatar: Avatar) -> list[int]:
    """Those that must go beside the document."""
    maps = (each for material in avatar.materials for each in material.maps.items())
    return sorted({texture.image for role, texture in maps if role in _CARRIED_MAPS})


def encode(avatar: Avatar, image_files: Mapping[int, str], report: Report) -> bytes:
    """`image_files` has the name of the file for each of the `carried_images`."""
    writer = _Writer(avatar)
    for index, file in image_files.items():
        _add(
            _add(writer.library("images"), "image", id=f"image{index}", name=_token(avatar.images[index].name)),
            "init_from",
            quote(file),
        )
    for number, material in enumerate(avatar.materials):
        writer.add_material(number, material)
    for number, mesh in enumerate(avatar.meshes):
        writer.add_mesh(number, mesh)
    start = 0.0
    for number, clip in enumerate(avatar.clips):
        start = writer.add_clip(number, clip, start + clip.frames[0] * (not number)) + 1
    writer.root.append(writer.library("visual_scenes"))  # some readers want it after what it uses
    _add(writer.root, "scene/instance_visual_scene", url="#scene")
    if changed := [name for name in (*avatar.skeleton.names, *avatar.shape_key_names) if _token(name) != name]:
        report.warn(f"COLLADA's names hold only letters, digits and _.-, so these have underscores: {listed(changed)}.")
    if lost := [m.name for m in avatar.materials if m.metallic > 0.05 or m.maps.keys() - _CARRIED_MAPS]:
        report.warn(f"COLLADA has no metal, and no maps of roughness or occlusion, so {listed(lost)} will look plain.")
    etree.indent(writer.root, " ")
    return etree.tostring(writer.root, xml_declaration=True, encoding="utf-8") + b"\n"


class _Writer:
    def __init__(self, avatar: Avatar) -> None:
        self.avatar, self._libraries = avatar, dict[str, Element]()
        self.root = etree.fromstring(f'<COLLADA xmlns="{_NAMESPACE}" version="1.4.1"/>')
        asset = _add(self.root, "asset")
        contributor, terms = _add(asset, "contributor"), {**avatar.credits, "authoring_tool": "Avaport"}
        for term in (term for term in ("author", "authoring_tool", "copyright") if term in terms):
            _add(contributor, term, "".join(filter(str.isprintable, terms[term])))
        for tag in ("created", "modified"):
            _add(asset, tag, _DATE)
        _add(asset, "unit", name="meter", meter=1)
        _add(asset, "up_axis", "Z_UP")
        self.scene, skeleton = _add(self.library("visual_scenes"), "visual_scene", id="scene"), avatar.skeleton
        self.joints = [
            name.replace(".", "_") for name in distinct([_token(name).replace(".", "_") for name in skeleton.names])
        ]
        rig, nodes = (
            _add(self.scene, "node", id="rig", name=_token(skeleton.name)) if len(skeleton) else self.scene,
            list[Element](),
        )
        for bone, parent in enumerate(skeleton.parents.tolist()):
            names = {"id": f"rig_{self.joints[bone]}", "name": _token(skeleton.names[bone]), "sid": self.joints[bone]}
            nodes.append(_add(nodes[parent] if parent >= 0 else rig, "node", type="JOINT", **names))
            _add(nodes[-1], "matrix", skeleton.local_rest[bone], sid="transform")

    def library(self, kind: str) -> Element:
        if kind not in self._libraries:
            self._libraries[kind] = _add(self.root, f"library_{kind}")
        return self._libraries[kind]

    def add_material(self, number: int, material: Material) -> None:
        profile = _add(_add(self.library("effects"), "effect", id=f"effect{number}"), "profile_COMMON")
        for image in sorted({texture.image for role, texture in material.maps.items() if role in _CARRIED_MAPS}):
            _add(
                _add(_add(profile, "newparam", sid=f"surface{image}"), "surface", type="2D"),
                "init_from",
                f"image{image}",
            )
            _add(_add(profile, "newparam", sid=f"sampler{image}"), "sampler2D/source", f"surface{image}")
        technique = _add(profile, "technique", sid="common")
        shader = _add(technique, "blinn")

        def channel(parent: Element, tag: str, role: str, colour: tuple[float, ...], **attributes: str) -> None:
            holder = _add(parent, tag, **attributes)
            if role in material.maps:
                _add(holder, "texture", texture=f"sampler{material.maps[role].image}", texcoord="UV")
            else:
                _add(holder, "color", colour)

        channel(shader, "emission", "emission", (*material.emission, 1))
        channel(shader, "diffuse", "colour", (*material.colour, 1))
        _add(shader, "shininess/float", 2 / max(material.roughness, 0.05) ** 4 - 2)
        if material.alpha_mode != "opaque":
            channel(shader, "transparent", "alpha", (0, 0, 0, material.alpha), opaque="A_ONE")
        if "normal" in material.maps:
            channel(_add(technique, "extra/technique", profile="FCOLLADA"), "bump", "normal", ())
        _add(
            _add(self.library("materials"), "material", id=f"material{number}", name=_token(material.name)),
            "instance_effect",
            url=f"#effect{number}",
        )

    def _geometry(self, name: str, title: str, mesh: Mesh, positions: Array, *, is_whole: bool) -> None:
        holder = _add(_add(self.library("geometries"), "geometry", id=name, name=_token(title)), "mesh")
        points, inputs, columns = (
            _source(holder, f"{name}-positions", positions, "X Y Z"),
            [("VERTEX", f"#{name}-vertices", 0)],
            [mesh.corners],
        )
        shown = dict.fromkeys(filter(None, mesh.shown_colours(self.avatar.materials)))
        layers = [
            ("NORMAL", "", mesh.normals.round(5), "X Y Z"),
            *(("TEXCOORD", n, uvs.round(6), "S T") for n, uvs in mesh.uv_maps.items()),
        ]
        layers += [
            ("COLOR", n, np.column_stack([to_srgb(mesh.colours[n][:, :3]), mesh.colours[n][:, 3]]).round(4), "R G B A")
            for n in shown
        ]
        for semantic, layer, values, parameters in layers if is_whole and len(mesh.corners) else ():
            column, first = number_rows(values)
            source = _source(holder, f"{name}-layer{len(columns)}", values[first], parameters, title=layer)
            inputs.append((semantic, source, sum(each[0] == semantic for each in inputs)))
            columns.append(column)
        _inputs(holder, "vertices", {"POSITION": points}, id=f"{name}-vertices")
        for slot in np.unique(mesh.face_slots).tolist():
            own = mesh.face_slots == slot
            faces = _add(holder, "polylist", count=own.sum(), material=f"slot{slot}" if mesh.slots[slot] >= 0 else None)
            for offset, (semantic, source, number) in enumerate(inputs):
                _add(
                    faces,
                    "input",
                    semantic=semantic,
                    source=source,
                    offset=offset,
                    set=number if semantic in {"TEXCOORD", "COLOR"} else None,
                )
            _add(faces, "vcount", mesh.sizes[own])
            _add(faces, "p", np.column_stack(columns)[own[mesh.polygons.faces]])

    def add_mesh(self, number: int, mesh: Mesh) -> None:
        name, skeleton = f"mesh{number}", self.avatar.skeleton
        self._geometry(name, mesh.name, mesh, mesh.positions, is_whole=True)
        node = _add(self.scene, "node", id=f"{name}-node", name=_token(mesh.name))
        if mesh.skin.weights.any():
            instance = _add(node, "instance_controller", url=self._skin(name, mesh))
            for root in np.flatnonzero(skeleton.parents < 0):
                _add(instance, "skeleton", f"#rig_{self.joints[root]}")
        else:
            instance = _add(node, "instance_geometry", url=f"#{name}")
        if slots := [slot for slot in np.unique(mesh.face_slots).tolist() if mesh.slots[slot] >= 0]:
            bindings = _add(instance, "bind_material/technique_common")
            for slot in slots:
                binding = _add(
                    bindings, "instance_material", symbol=f"slot{slot}", target=f"#material{mesh.slots[slot]}"
                )
                _add(binding, "bind_vertex_input", semantic="UV", input_semantic="TEXCOORD", input_set=0)
        if mesh.shape_keys:  # beside the skin and not under it, as Blender writes and reads them
            targets = [f"{name}-key{index}" for index in range(len(mesh.shape_keys))]
            for target, key in zip(targets, mesh.shape_keys, strict=True):
                self._geometry(target, key.name, mesh, mesh.positions + key.dense(len(mesh.positions)), is_whole=False)
            morph = _add(
                _add(self.library("controllers"), "controller", id=f"{name}-morph"),
                "morph",
                source=f"#{name}",
                method="NORMALIZED",
            )
            values = np.array([key.value * (not key.muted) for key in mesh.shape_keys])
            sources = {
                "MORPH_TARGET": _source(morph, f"{name}-targets", targets, "IDREF", "IDREF"),
                "MORPH_WEIGHT": _source(morph, f"{name}-weights", values, "MORPH_WEIGHT"),
            }
            _inputs(morph, "targets", sources)

    def _skin(self, name: str, mesh: Mesh) -> str:
        """It lists only the joints that it uses, since Second Life counts them."""
        skin = _add(
            _add(self.library("controllers"), "controller", id=f"{name}-skin", name="rig"), "skin", source=f"#{name}"
        )
        vertices, bones, weights = mesh.skin.entries()
        (used, places), amounts, rows = np.unique(bones, return_inverse=True), weights.round(6), np.arange(len(weights))
        _add(skin, "bind_shape_matrix", np.eye(4))
        joints = _source(skin, f"{name}-joints", [self.joints[bone] for bone in used], "JOINT", "Name")
        binds = _source(skin, f"{name}-binds", self.avatar.skeleton.unbind[used], "TRANSFORM", "float4x4")
        shares = _source(skin, f"{name}-shares", amounts, "WEIGHT")
        _inputs(skin, "joints", {"JOINT": joints, "INV_BIND_MATRIX": binds})
        holder = _add(skin, "vertex_weights", count=len(mesh.positions))
        _add(holder, "input", semantic="JOINT", source=joints, offset=0)
        _add(holder, "input", semantic="WEIGHT", source=shares, offset=1)
        _add(holder, "vcount", np.bincount(vertices, minlength=len(mesh.positions)))
        _add(holder, "v", np.column_stack([places, rows]))
        return f"#{name}-skin"

    def add_clip(self, number: int, clip: Clip, start: float) -> float:
        """Clips follow one another on one timeline, for readers that know no clips. Returns its last frame."""
        times, name = (clip.frames - clip.frames[0] + start) / self.avatar.fps, f"clip{number}"
        local = self.avatar.skeleton.local_rest @ clip.bases()
        tracks = [
            (f"rig_{joint}/transform", local[:, bone], "TRANSFORM", "float4x4")
            for bone, joint in enumerate(self.joints)
        ]
        keys = {
            (m.name, key.name): f"mesh{n}-weights({index})"
            for n, m in enumerate(self.avatar.meshes)
            for index, key in enumerate(m.shape_keys)
        }
        tracks += [(keys[track.mesh, track.key], track.values, "WEIGHT", "float") for track in clip.shapes]
        if not tracks:
            return start
        group = _add(self.library("animations"), "animation", id=name, name=_token(clip.name))
        for index, (target, values, parameter, kind) in enumerate(tracks):
            own, rows = (
                f"{name}-{index}",
                np.unique([0, len(times) - 1]) if np.ptp(values, axis=0).max() < 1e-9 else np.arange(len(times)),
            )
            animation = _add(group, "animation", id=own)
            sources = {
                "INPUT": _source(animation, f"{own}-times", times[rows], "TIME"),
                "OUTPUT": _source(animation, f"{own}-values", values[rows], parameter, kind),
                "INTERPOLATION": _source(animation, f"{own}-kinds", ["LINEAR"] * len(rows), "INTERPOLATION", "Name"),
            }
            _inputs(animation, "sampler", sources, id=f"{own}-sampler")
            _add(animation, "channel", source=f"#{own}-sampler", target=target)
        span = {"start": f"{times[0]:.8g}", "end": f"{times[-1]:.8g}"}
        _add(
            _add(self.library("animation_clips"), "animation_clip", id=f"{name}-clip", name=_token(clip.name), **span),
            "instance_animation",
            url=f"#{name}",
        )
        return float(start + np.ceil(clip.span))
