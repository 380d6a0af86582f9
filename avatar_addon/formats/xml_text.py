"""Parse XML safely, and carry any name through it."""

import re

from lxml import etree

from ..core import limits
from ..core.errors import DamagedFileError
from ..core.text import decode_text

Element = etree._Element
_DECLARATION = re.compile(r"\s*<\?xml[^>]*\?>")
_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-F]{4}_)|^\s|\s\Z")
_ESCAPED = re.compile(r"_x([0-9A-F]{4})_")


def parse(data: bytes, owner: str, limit: limits.Limit = limits.XML_BYTES) -> Element:
    """Resolves no entities and fetches nothing. The bytes outrank a declaration that a re-save has made false."""
    limit.check(len(data), owner)
    text = decode_text(data)
    declared = _ENCODING.match(data)
    if declared and text.encode() != data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"):
        try:
            text = data.decode(declared[1].decode())
        except (LookupError, ValueError):
            text = decode_text(data)
    declaration = _DECLARATION.match(text)
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        remove_comments=True,
        remove_pis=True,
        huge_tree=limit is not limits.XML_BYTES,
    )
    if "<!ENTITY" in text:
        raise DamagedFileError("it declares entities, which are never resolved")
    try:
        root = etree.fromstring(text[declaration.end() if declaration else 0 :].encode("utf-8", "replace"), parser)
    except etree.XMLSyntaxError as error:
        raise DamagedFileError(f"it is not well-formed XML ({error.msg})") from error
    if any(not isinstance(node.tag, str) for node in root.iter()):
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
