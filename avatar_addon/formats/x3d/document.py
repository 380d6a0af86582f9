"""An X3D file as nodes that can be looked up by name, with the transforms that they hold."""

import gzip
import zlib
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lxml import etree

from ...core import files, limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.text import utf8_text
from ...geometry import rotations
from ...geometry.arrays import Array
from ..xml_text import Element, local_name, parse
from . import classic
from .fields import SHOWN_LETTERS, number, quaternions, vector

X3D_BYTES = limits.Limit("bytes of X3D", 400_000_000)
TRANSFORMS = ("Transform", "HAnimJoint", "HAnimSite", "HAnimHumanoid", "CADPart")

_GZIP_MAGIC = b"\x1f\x8b"
_SNIFFED_BYTES = 200
_BYTE_ORDER_MARKS_AND_SPACE = b"\xef\xbb\xbf\xff\xfe \t\r\n"


class Pose(NamedTuple):
    """A transform's fields, in its parent's space and the document's unit of length."""

    translation: Array
    """(..., 3)"""
    rotation: Array
    """(..., 4) quaternions."""
    scale: Array
    """(..., 3)"""


def contents_of(path: Path) -> bytes:
    """The file's bytes, inflated if it is gzipped."""
    data = files.read_bytes(path, X3D_BYTES)
    if not data.startswith(_GZIP_MAGIC):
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
        self.path = path
        self.is_xml = _is_xml(data, path)
        self.root = parse(data, f'"{path}"', X3D_BYTES) if self.is_xml else classic.parse(utf8_text(data))
        for node in self.root.iter():
            node.tag = local_name(node.tag)
        require(self.root.tag == "X3D", f"its root element is {self.root.tag[:40]}, not X3D")
        etree.strip_elements(self.root, "ProtoDeclare", "ExternProtoDeclare")
        for instance in list(self.root.iter("ProtoInstance")):
            _turn_into_hanim_node(instance)
        self.named = {node.get("DEF", "").strip(): node for node in self.root.iter() if node.get("DEF")}

        units = {node.get("category"): number(node, "conversionFactor", 1) for node in self.root.iterfind("head/unit")}
        self.metres_per_unit = units.get("length", 1.0)
        self.radians_per_unit = units.get("angle", 1.0)
        require(self.metres_per_unit > 0 and self.radians_per_unit > 0, "a unit's conversionFactor is not positive")

    def resolved(self, node: Element) -> Element:
        """The node that a USE stands for, or else the node itself."""
        name = node.get("USE", "").strip()
        if not name:
            return node
        if name not in self.named:
            raise DamagedFileError(f'it uses "{name[:SHOWN_LETTERS]}", which it never defines')
        return self.named[name]

    def child(self, node: Element | None, *tags: str, field: str | None = None) -> Element | None:
        """The first child of one of these types, resolved. With `field`, only one that is in that field."""
        if node is None:
            return None
        for child in node:
            if child.tag in tags and (field is None or child.get("containerField") == field):
                return self.resolved(child)
        return None

    def quaternions(self, axis_angles: Array) -> Array:
        """(..., 4) from (..., 4) SFRotations in the document's unit of angle."""
        return quaternions(axis_angles * (1, 1, 1, self.radians_per_unit))

    def pose(self, node: Element) -> Pose:
        """What a transform's own fields hold."""
        rotation = self.quaternions(vector(node, "rotation", 0, 0, 1, 0))
        return Pose(vector(node, "translation", 0, 0, 0), rotation, vector(node, "scale", 1, 1, 1))

    def scale_axes(self, node: Element) -> Array:
        """(3, 3) whose columns are the directions along which a transform scales."""
        return rotations.to_matrix(self.quaternions(vector(node, "scaleOrientation", 0, 0, 1, 0)))

    def matrix(self, node: Element, pose: Pose | None = None) -> Array:
        """(..., 4, 4) from a node to its parent, in its own pose or in the given ones."""
        if node.tag not in TRANSFORMS:
            return np.eye(4)
        translation, rotation, scale = pose or self.pose(node)
        centre = centre_of(node)
        axes = self.scale_axes(node)
        linear = rotations.to_matrix(rotation) @ (axes * scale[..., None, :]) @ axes.T
        return rotations.affine(linear, translation + centre - linear @ centre)


def centre_of(transform: Element) -> Array:
    """(3,) the point that a transform turns and scales about, in its own space."""
    return vector(transform, "center", 0, 0, 0)


def definitions(parent: Element, tag: str) -> list[Element]:
    """The nodes of one type at any depth, without those that only USE another."""
    return [node for node in parent.iter(tag) if not node.get("USE")]


def _is_xml(data: bytes, path: Path) -> bool:
    """False for the classic encoding. JSON and VRML 1 are refused."""
    start = data[:_SNIFFED_BYTES].replace(b"\0", b"")  # UTF-16 has a zero beside each ASCII letter
    start = start.lstrip(_BYTE_ORDER_MARKS_AND_SPACE)
    if start.startswith(b"{"):
        raise AvaportError(f'"{path}" is not in the XML encoding of X3D, nor the classic one; convert it first.')
    require(not start.startswith(b"#VRML V1"), "it is VRML 1, which has no humanoids")
    return not start.startswith(b"#")


def _turn_into_hanim_node(instance: Element) -> None:
    """Files from before X3D had H-Anim's nodes declare them as prototypes. Other instances stay as they are."""
    tag = classic.hanim_tag(instance.get("name", ""))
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
