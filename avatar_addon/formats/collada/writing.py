"""Write an avatar as COLLADA 1.4.1, laid out as Blender 4.5 reads it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from lxml import etree

from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array, number_rows
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.conventions import Conventions
from ...model.material import Material, to_srgb
from ...model.mesh import Mesh
from ..second_life import skeleton as viewer
from ..xml_text import Element
from .materials import shininess_for

_NAMESPACE = "http://www.collada.org/2005/11/COLLADASchema"
_CARRIED_MAPS = {"colour", "emission", "alpha", "normal"}
_DATE = "2000-01-01T00:00:00Z"
"""The schema wants one, and the same avatar should give the same bytes."""
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_.\-\xc0-\xd6\xd8-\xf6\u3041-\u3094\u30a1-\u30fa\u4e00-\u9fa5]")
"""Beside ASCII it lets accented Latin letters, hiragana, katakana and Han pass."""
_MOST_DECIMALS = 9
"""What lies beyond is rounding noise, which would turn a zero into eight digits and an exponent."""
_NORMAL_DECIMALS = 5
_UV_DECIMALS = 6
_COLOUR_DECIMALS = 4
"""Values are rounded to these, so that corners which differ only by noise share a row."""
_WEIGHT_DECIMALS = 6
_NOTICED_METALLIC = 0.05
"""Less metal than this is lost without a warning."""
_STILL = 1e-9
"""A track whose values vary by less keeps only its first and last key."""


class _Layer(NamedTuple):
    """Something that a mesh has at each corner."""

    semantic: str
    title: str
    values: Array
    """(C, W)"""
    parameters: str
    """The names of the columns, with spaces between."""


class _Input(NamedTuple):
    """One of the indices that a face has at each corner."""

    semantic: str
    source: str
    set_number: int | None
    indices: Array
    """(C,)"""


class _Track(NamedTuple):
    target: str
    """COLLADA's address of what it drives."""
    values: Array
    """(F, 4, 4) or (F,)"""
    parameter: str
    kind: str


def carried_images(avatar: Avatar) -> list[int]:
    """Those that must go beside the document."""
    images: set[int] = set()
    for material in avatar.materials:
        images |= _carried_images_of(material)
    return sorted(images)


def _carried_images_of(material: Material) -> set[int]:
    return {texture.image for role, texture in material.maps.items() if role in _CARRIED_MAPS}


def encode(avatar: Avatar, image_files: Mapping[int, str], report: Report) -> bytes:
    """`image_files` has the name of the file for each of the `carried_images`."""
    writer = _Writer(avatar)
    for index, file in image_files.items():
        writer.add_image(index, file)
    for number, material in enumerate(avatar.materials):
        writer.add_material(number, material)
    for number, mesh in enumerate(avatar.meshes):
        writer.add_mesh(number, mesh)
    writer.add_clips()
    root = writer.finish()
    _warn_of_losses(avatar, report)
    etree.indent(root, " ")
    return etree.tostring(root, xml_declaration=True, encoding="utf-8") + b"\n"


def _warn_of_losses(avatar: Avatar, report: Report) -> None:
    changed = [name for name in (*avatar.skeleton.names, *avatar.shape_key_names) if _token(name) != name]
    if changed:
        report.warn(f"COLLADA's names hold only letters, digits and _.-, so these have underscores: {listed(changed)}.")
    plain = [material.name for material in avatar.materials if _loses_its_look(material)]
    if plain:
        report.warn(f"COLLADA has no metal, and no maps of roughness or occlusion, so {listed(plain)} will look plain.")


def _loses_its_look(material: Material) -> bool:
    return material.metallic > _NOTICED_METALLIC or not _CARRIED_MAPS.issuperset(material.maps)


class _Writer:
    def __init__(self, avatar: Avatar) -> None:
        self._avatar = avatar
        self._libraries: dict[str, Element] = {}
        self._root = etree.fromstring(f'<COLLADA xmlns="{_NAMESPACE}" version="1.4.1"/>')
        self._joint_sids = _joint_sids(avatar.skeleton.names)
        self._is_for_second_life = avatar.component(Conventions).second_life_skin
        scales = [viewer.scale_of(name) if self._is_for_second_life else np.ones(3) for name in avatar.skeleton.names]
        self._scaling = rotations.affine(np.eye(3) * np.reshape(scales, (-1, 1, 3)), np.zeros(3))
        """(B, 4, 4) of each joint's own space. Second Life's collision volumes, which have no children, rest scaled."""
        self._add_asset()
        self._scene = _add(self._library("visual_scenes"), "visual_scene", id="scene")
        self._add_skeleton()

    def finish(self) -> Element:
        """Returns the root."""
        self._root.append(self._library("visual_scenes"))  # some readers want it after what it uses
        _add(self._root, "scene/instance_visual_scene", url="#scene")
        return self._root

    def _library(self, kind: str) -> Element:
        """It is added when it is first needed, since the schema forbids an empty one."""
        if kind not in self._libraries:
            self._libraries[kind] = _add(self._root, f"library_{kind}")
        return self._libraries[kind]

    def _add_asset(self) -> None:
        asset = _add(self._root, "asset")
        contributor = _add(asset, "contributor")
        terms = {**self._avatar.credits, "authoring_tool": "Avaport"}
        for term in ("author", "authoring_tool", "copyright"):
            if term in terms:
                _add(contributor, term, "".join(filter(str.isprintable, terms[term])))
        _add(asset, "created", _DATE)
        _add(asset, "modified", _DATE)
        _add(asset, "unit", name="meter", meter=1)
        _add(asset, "up_axis", "Z_UP")

    def _add_skeleton(self) -> None:
        skeleton = self._avatar.skeleton
        if not len(skeleton):
            return
        rig = _add(self._scene, "node", id="rig", name=_token(skeleton.name))
        nodes: list[Element] = []
        for bone, parent in enumerate(skeleton.parents.tolist()):
            node = _add(
                nodes[parent] if parent >= 0 else rig,
                "node",
                type="JOINT",
                id=self._joint_id(bone),
                name=_token(skeleton.names[bone]),
                sid=self._joint_sids[bone],
            )
            _add(node, "matrix", skeleton.local_rest[bone] @ self._scaling[bone], sid="transform")
            nodes.append(node)

    def _joint_id(self, bone: int) -> str:
        return f"rig_{self._joint_sids[bone]}"

    def add_image(self, index: int, file: str) -> None:
        image = _add(self._library("images"), "image", id=f"image{index}", name=_token(self._avatar.images[index].name))
        _add(image, "init_from", quote(file))

    def add_material(self, number: int, material: Material) -> None:
        effect = _add(self._library("effects"), "effect", id=f"effect{number}")
        profile = _add(effect, "profile_COMMON")
        for image in sorted(_carried_images_of(material)):
            _add_sampler(profile, image)
        _add_technique(profile, material)
        element = _add(self._library("materials"), "material", id=f"material{number}", name=_token(material.name))
        _add(element, "instance_effect", url=f"#effect{number}")

    def add_mesh(self, number: int, mesh: Mesh) -> None:
        name = _mesh_id(number)
        self._add_geometry(name, mesh.name, mesh, mesh.positions, self._layers_of(mesh))
        node = _add(self._scene, "node", id=f"{name}-node", name=_token(mesh.name))
        if mesh.skin.weights.any():
            instance = _add(node, "instance_controller", url=self._add_skin(name, mesh))
            for root in np.flatnonzero(self._avatar.skeleton.parents < 0):
                _add(instance, "skeleton", f"#{self._joint_id(root)}")
        else:
            instance = _add(node, "instance_geometry", url=f"#{name}")
        _bind_materials(instance, mesh)
        if mesh.shape_keys:
            self._add_morph(name, mesh)

    def _layers_of(self, mesh: Mesh) -> list[_Layer]:
        """Of its colours, only those that a material shows."""
        if not len(mesh.corners):
            return []
        layers = [_Layer("NORMAL", "", mesh.normals.round(_NORMAL_DECIMALS), "X Y Z")]
        for name, uvs in mesh.uv_maps.items():
            layers.append(_Layer("TEXCOORD", name, uvs.round(_UV_DECIMALS), "S T"))
        shown = [name for name in mesh.shown_colours(self._avatar.materials) if name]
        for name in dict.fromkeys(shown):
            linear = mesh.colours[name]
            srgba = np.column_stack([to_srgb(linear[:, :3]), linear[:, 3]])
            layers.append(_Layer("COLOR", name, srgba.round(_COLOUR_DECIMALS), "R G B A"))
        return layers

    def _add_geometry(self, name: str, title: str, mesh: Mesh, positions: Array, layers: list[_Layer]) -> None:
        """The mesh's faces, at (V, 3) positions in the world."""
        geometry = _add(self._library("geometries"), "geometry", id=name, name=_token(title))
        element = _add(geometry, "mesh")
        positions_url = _add_source(element, f"{name}-positions", positions, "X Y Z")
        inputs = [_Input("VERTEX", f"#{name}-vertices", None, mesh.corners)]
        for number, layer in enumerate(layers, start=1):
            indices, distinct_rows = number_rows(layer.values)
            rows = layer.values[distinct_rows]
            url = _add_source(element, f"{name}-layer{number}", rows, layer.parameters, title=layer.title)
            earlier_sets = sum(each.semantic == layer.semantic for each in inputs)
            inputs.append(_Input(layer.semantic, url, None if layer.semantic == "NORMAL" else earlier_sets, indices))
        _add_inputs(element, "vertices", {"POSITION": positions_url}, id=f"{name}-vertices")
        for slot in np.unique(mesh.face_slots).tolist():
            _add_polylist(element, mesh, slot, inputs)

    def _add_morph(self, name: str, mesh: Mesh) -> None:
        """Beside the skin and not under it, as Blender writes and reads them."""
        targets = [f"{name}-key{index}" for index in range(len(mesh.shape_keys))]
        for target, key in zip(targets, mesh.shape_keys, strict=True):
            self._add_geometry(target, key.name, mesh, mesh.positions + key.dense(len(mesh.positions)), layers=[])
        controller = _add(self._library("controllers"), "controller", id=f"{name}-morph")
        morph = _add(controller, "morph", source=f"#{name}", method="NORMALIZED")
        weights = np.array([0.0 if key.muted else key.value for key in mesh.shape_keys])
        sources = {
            "MORPH_TARGET": _add_source(morph, f"{name}-targets", targets, "IDREF", "IDREF"),
            "MORPH_WEIGHT": _add_source(morph, f"{name}-weights", weights, "MORPH_WEIGHT"),
        }
        _add_inputs(morph, "targets", sources)

    def _add_skin(self, name: str, mesh: Mesh) -> str:
        """Returns its URL. It lists only the joints that it needs, since Second Life counts them."""
        vertices, bones, weights = mesh.skin.entries()
        used_bones = np.unique(bones)
        if self._is_for_second_life:  # it keeps the place only of joints that are listed
            above = [other for bone in used_bones for other in self._avatar.skeleton.ancestors(bone)]
            used_bones = np.union1d(used_bones, np.array(above, np.int64))
        joint_indices = np.searchsorted(used_bones, bones)
        sids = [self._joint_sids[bone] for bone in used_bones]
        inverse_binds = np.linalg.inv(self._avatar.skeleton.rest @ self._scaling)[used_bones]

        controller = _add(self._library("controllers"), "controller", id=f"{name}-skin", name="rig")
        skin = _add(controller, "skin", source=f"#{name}")
        _add(skin, "bind_shape_matrix", np.eye(4))
        joints_url = _add_source(skin, f"{name}-joints", sids, "JOINT", "Name")
        binds_url = _add_source(skin, f"{name}-binds", inverse_binds, "TRANSFORM", "float4x4")
        weights_url = _add_source(skin, f"{name}-shares", weights.round(_WEIGHT_DECIMALS), "WEIGHT")
        _add_inputs(skin, "joints", {"JOINT": joints_url, "INV_BIND_MATRIX": binds_url})

        vertex_weights = _add(skin, "vertex_weights", count=len(mesh.positions))
        _add(vertex_weights, "input", semantic="JOINT", source=joints_url, offset=0)
        _add(vertex_weights, "input", semantic="WEIGHT", source=weights_url, offset=1)
        _add(vertex_weights, "vcount", np.bincount(vertices, minlength=len(mesh.positions)))
        _add(vertex_weights, "v", np.column_stack([joint_indices, np.arange(len(weights))]))
        return f"#{name}-skin"

    def add_clips(self) -> None:
        """They follow one another on one timeline, for readers that know no clips. The first keeps its own frames."""
        clips = self._avatar.clips
        start_frame = float(clips[0].frames[0]) if clips else 0.0
        for number, clip in enumerate(clips):
            tracks = self._tracks_of(clip)
            if tracks:
                times = (clip.frames - clip.frames[0] + start_frame) / self._avatar.fps
                self._add_clip(f"clip{number}", clip.name, times, tracks)
                start_frame += float(np.ceil(clip.span))
            start_frame += 1

    def _tracks_of(self, clip: Clip) -> list[_Track]:
        skeleton = self._avatar.skeleton
        to_parents = skeleton.local_rest @ clip.bases() @ self._scaling
        tracks = [
            _Track(f"{self._joint_id(bone)}/transform", to_parents[:, bone], "TRANSFORM", "float4x4")
            for bone in range(len(skeleton))
        ]
        addresses = {}
        for number, mesh in enumerate(self._avatar.meshes):
            for index, key in enumerate(mesh.shape_keys):
                addresses[mesh.name, key.name] = f"{_mesh_id(number)}-weights({index})"
        for shape in clip.shapes:
            tracks.append(_Track(addresses[shape.mesh, shape.key], shape.values, "WEIGHT", "float"))
        return tracks

    def _add_clip(self, name: str, title: str, times: Array, tracks: list[_Track]) -> None:
        """`times` (F,) are seconds on the common timeline."""
        group = _add(self._library("animations"), "animation", id=name, name=_token(title))
        for index, track in enumerate(tracks):
            _add_animation(group, f"{name}-{index}", times, track)
        clip = _add(
            self._library("animation_clips"),
            "animation_clip",
            id=f"{name}-clip",
            name=_token(title),
            start=f"{times[0]:.8g}",
            end=f"{times[-1]:.8g}",
        )
        _add(clip, "instance_animation", url=f"#{name}")


def _mesh_id(number: int) -> str:
    return f"mesh{number}"


def _joint_sids(names: Sequence[str]) -> list[str]:
    """Without dots, which in a channel's address choose a member."""
    return distinct([_token(name).replace(".", "_") for name in names], separator="_")


def _add_sampler(profile: Element, image: int) -> None:
    surface = _add(_add(profile, "newparam", sid=f"surface{image}"), "surface", type="2D")
    _add(surface, "init_from", f"image{image}")
    sampler = _add(_add(profile, "newparam", sid=f"sampler{image}"), "sampler2D")
    _add(sampler, "source", f"surface{image}")


def _add_technique(profile: Element, material: Material) -> None:
    def add_map_or_colour(parent: Element, role: str, colour: tuple[float, ...]) -> None:
        if role in material.maps:
            _add(parent, "texture", texture=f"sampler{material.maps[role].image}", texcoord="UV")
        else:
            _add(parent, "color", colour)

    technique = _add(profile, "technique", sid="common")
    shader = _add(technique, "blinn")
    add_map_or_colour(_add(shader, "emission"), "emission", (*material.emission, 1))
    add_map_or_colour(_add(shader, "diffuse"), "colour", (*material.colour, 1))
    _add(shader, "shininess/float", shininess_for(material.roughness))
    if material.alpha_mode != "opaque":
        add_map_or_colour(_add(shader, "transparent", opaque="A_ONE"), "alpha", (0, 0, 0, material.alpha))
    if "normal" in material.maps:
        extension = _add(technique, "extra/technique", profile="FCOLLADA")
        add_map_or_colour(_add(extension, "bump"), "normal", ())


def _add_polylist(parent: Element, mesh: Mesh, slot: int, inputs: list[_Input]) -> None:
    in_slot = mesh.face_slots == slot
    symbol = f"slot{slot}" if mesh.slots[slot] >= 0 else None
    polylist = _add(parent, "polylist", count=in_slot.sum(), material=symbol)
    for offset, each in enumerate(inputs):
        _add(polylist, "input", semantic=each.semantic, source=each.source, offset=offset, set=each.set_number)
    _add(polylist, "vcount", mesh.sizes[in_slot])
    indices = np.column_stack([each.indices for each in inputs])
    _add(polylist, "p", indices[in_slot[mesh.polygons.faces]])


def _bind_materials(instance: Element, mesh: Mesh) -> None:
    slots = [slot for slot in np.unique(mesh.face_slots).tolist() if mesh.slots[slot] >= 0]
    if not slots:
        return
    bindings = _add(instance, "bind_material/technique_common")
    for slot in slots:
        binding = _add(bindings, "instance_material", symbol=f"slot{slot}", target=f"#material{mesh.slots[slot]}")
        _add(binding, "bind_vertex_input", semantic="UV", input_semantic="TEXCOORD", input_set=0)


def _add_animation(parent: Element, name: str, times: Array, track: _Track) -> None:
    """`times` (F,) are in seconds."""
    is_still = np.ptp(track.values, axis=0).max() < _STILL
    keys = np.unique([0, len(times) - 1]) if is_still else np.arange(len(times))
    animation = _add(parent, "animation", id=name)
    sources = {
        "INPUT": _add_source(animation, f"{name}-times", times[keys], "TIME"),
        "OUTPUT": _add_source(animation, f"{name}-values", track.values[keys], track.parameter, track.kind),
        "INTERPOLATION": _add_source(animation, f"{name}-kinds", ["LINEAR"] * len(keys), "INTERPOLATION", "Name"),
    }
    _add_inputs(animation, "sampler", sources, id=f"{name}-sampler")
    _add(animation, "channel", source=f"#{name}-sampler", target=track.target)


def _add_source(
    parent: Element, name: str, rows: Array | Sequence[str], parameters: str, kind: str = "float", title: str = ""
) -> str:
    """Returns its URL. `rows` are (N, ...) numbers, or N words for the kinds Name and IDREF.

    `parameters` names what a row holds, with spaces between, and `kind` is the type of each of those.
    """
    source = _add(parent, "source", id=name, name=_token(title) if title else None)
    if kind in {"Name", "IDREF"}:
        count = len(rows)
        _add(source, f"{kind}_array", " ".join(rows), id=f"{name}-array", count=count)
    else:
        count = np.size(rows)
        _add(source, "float_array", rows, id=f"{name}-array", count=count)
    stride = count // max(1, len(rows))
    accessor = _add(source, "technique_common/accessor", source=f"#{name}-array", count=len(rows), stride=stride)
    for parameter in parameters.split():
        _add(accessor, "param", name=parameter, type="name" if kind == "Name" else kind)
    return f"#{name}"


def _add_inputs(parent: Element, tag: str, sources: dict[str, str], **attributes: Any) -> None:
    """Add an element that has an input for each semantic and URL."""
    element = _add(parent, tag, **attributes)
    for semantic, url in sources.items():
        _add(element, "input", semantic=semantic, source=url)


def _add(parent: Element, path: str, content: Any = None, /, **attributes: Any) -> Element:
    """Add an element for each tag in the path, one inside the other. The last gets the rest, and is returned.

    `content` is text, or numbers. Attributes that are None are left out.
    """
    element = parent
    for tag in path.split("/"):
        element = etree.SubElement(element, f"{{{_NAMESPACE}}}{tag}")
    for name, value in attributes.items():
        if value is not None:
            element.set(name, str(value))
    if isinstance(content, str):
        element.text = content
    elif content is not None:
        values = np.round(content, _MOST_DECIMALS) + 0  # adding zero turns -0.0 into 0.0
        element.text = " ".join(map("{:.8g}".format, np.ravel(values).tolist()))
    return element


def _token(name: str) -> str:
    """The schema lets a name hold only what an XML name can."""
    plain = _NOT_IN_NAMES.sub("_", name)
    return plain if re.match(r"[^0-9.\-]", plain) else "_" + plain
