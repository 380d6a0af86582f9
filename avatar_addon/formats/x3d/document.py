"""An X3D file as nodes that can be looked up by name, with the transforms that they hold."""

import gzip
import zlib
from io import BytesIO
from pathlib import Path

import numpy as np
from lxml import etree

from ...core import files, limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.text import utf8_text
from ...geometry import rotations
from ...geometry.arrays import Array
from ..xml_text import Element, local_name, parse
from . import classic
from .fields import number, quaternions, vector

X3D_BYTES = limits.Limit("bytes of X3D", 400_000_000)
TRANSFORMS = ("Transform", "HAnimJoint", "HAnimSite", "HAnimHumanoid", "CADPart")
_PROTOTYPES = {name: "HAnim" + name for name in ("Humanoid", "Joint", "Segment", "Site", "Displacer")}


def contents_of(path: Path) -> bytes:
    """Also of one that is gzipped."""
    if not (data := files.read_bytes(path, X3D_BYTES)).startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=BytesIO(data)).read(X3D_BYTES.most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedFileError(f"its gzip is damaged ({error})") from error
    X3D_BYTES.check(len(data), f'"{path}"')
    return data


class Document:
    def __init__(self, path: Path) -> None:
        data = contents_of(path)
        if (start := data[:200].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")).startswith(b"{"):
            raise AvaportError(f'"{path}" is not in the XML encoding of X3D, nor the classic one; convert it first.')
        require(not start.startswith(b"#VRML V1"), "it is VRML 1, which has no humanoids")
        self.path, self.is_xml = path, not start.startswith(b"#")
        self.root = parse(data, f'"{path}"', X3D_BYTES) if self.is_xml else classic.parse(utf8_text(data))
        for node in self.root.iter():
            node.tag = local_name(node.tag)
        require(self.root.tag == "X3D", f"its root element is {self.root.tag[:40]}, not X3D")
        etree.strip_elements(self.root, "ProtoDeclare", "ExternProtoDeclare")
        for instance in list(self.root.iter("ProtoInstance")):
            _as_node(instance)
        self.named = {name.strip(): node for node in self.root.iter() if (name := node.get("DEF"))}
        units = {node.get("category"): number(node, "conversionFactor", 1) for node in self.root.iterfind("head/unit")}
        self.metre, self.radian = units.get("length", 1.0), units.get("angle", 1.0)
        require(self.metre > 0 and self.radian > 0, "a unit's conversionFactor is not positive")

    def resolved(self, node: Element) -> Element:
        """The node that a USE stands for."""
        name = node.get("USE", "").strip()
        if name and name not in self.named:
            raise DamagedFileError(f'it uses "{name[:60]}", which it never defines')
        return self.named[name] if name else node

    def child(self, node: Element | None, *tags: str, field: str | None = None) -> Element | None:
        """The first of these types; with `field`, only one that is in that field."""
        found = (child for child in ([] if node is None else node) if child.tag in tags)
        child = next((child for child in found if field in {None, child.get("containerField")}), None)
        return None if child is None else self.resolved(child)

    def turns(self, axis_angles: Array) -> Array:
        return quaternions(axis_angles * (1, 1, 1, self.radian))

    def pose(self, node: Element) -> tuple[Array, Array, Array]:
        """A transform's own translation, rotation and scale."""
        turn = self.turns(vector(node, "rotation", 0, 0, 1, 0))
        return vector(node, "translation", 0, 0, 0), turn, vector(node, "scale", 1, 1, 1)

    def scale_axes(self, node: Element) -> Array:
        return rotations.to_matrix(self.turns(vector(node, "scaleOrientation", 0, 0, 1, 0)))

    def matrix(self, node: Element, pose: tuple[Array, Array, Array] | None = None) -> Array:
        """(..., 4, 4) from a node to its parent, in its own pose or in the given ones."""
        if node.tag not in TRANSFORMS:
            return np.eye(4)
        translation, turn, scale = pose or self.pose(node)
        centre, axes = vector(node, "center", 0, 0, 0), self.scale_axes(node)
        linear = rotations.to_matrix(turn) @ (axes * scale[..., None, :]) @ axes.T
        return rotations.affine(linear, translation + centre - linear @ centre)


def _as_node(instance: Element) -> None:
    """Files from before X3D had H-Anim's nodes declare them as prototypes."""
    tag = _PROTOTYPES.get(instance.get("name", "").removeprefix("HAnim"))
    if not tag:
        return
    instance.tag = tag
    instance.set("name", "")
    for field in instance.findall("fieldValue"):
        name = field.get("name", "").replace("humanoidBody", "skeleton")
        if name.isidentifier() and name.isascii() and "value" in field.attrib:
            instance.set(name, field.get("value", ""))
        for child in list(field):
            child.set("containerField", name)
            instance.append(child)
        instance.remove(field)
