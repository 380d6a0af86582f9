"""Parse XML safely, and carry any name through it."""

import re
from typing import Any

from lxml import etree

from ..core import limits
from ..core.errors import DamagedFileError

Element = etree._Element
_UNWRITABLE = re.compile(
    r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]"
    r"|_(?=x[0-9A-F]{4}_)"  # what would be taken for an escape
    r"|^\s|\s\Z"
)
_ESCAPED = re.compile(r"_x([0-9A-F]{4})_")


def parse(data: bytes, owner: str, limit: limits.Limit = limits.XML_BYTES, *, keep_comments: bool = False) -> Element:
    """Resolves no entities and fetches nothing. Processing instructions go or stay with the comments."""
    limit.check(len(data), owner)
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        remove_comments=not keep_comments,
        remove_pis=not keep_comments,
        huge_tree=limit is not limits.XML_BYTES,
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise DamagedFileError(
            f"it is not well-formed XML, or not in the encoding that it states ({error.msg})"
        ) from error
    declarations: Any = root.getroottree().docinfo.internalDTD
    declares_entities = declarations is not None and declarations.entities()
    refers_to_entities = next(root.iter(etree.Entity), None) is not None
    if declares_entities or refers_to_entities:
        raise DamagedFileError("it uses entities, which are never resolved")
    return root


def local_name(name: object) -> str:
    """Of a tag or an attribute."""
    return str(name).rpartition("}")[2]


def escape(name: str) -> str:
    """XML cannot hold control characters, and readers trim spaces. Both are written as _xHHHH_."""
    return _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", name)


def unescape(text: str) -> str:
    plain = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
    return plain.encode("utf-8", "replace").decode()
