"""Tell the entries that someone has typed into a sidecar from those that Avaport wrote, and keep the former.

A processing instruction at the file's end holds a checksum of each entry that Avaport wrote.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, cast

from ...model.components.characteristics import Characteristics, Label
from ..xml_text import Element, local_name, parse

_Appearance: TypeAlias = dict[str, dict[str, str]]
_Labels: TypeAlias = tuple[Label, ...]
_ATTRIBUTES = ("identifier", "name", "gender", "family")
_NO_ROLE = "Bone"
"""The term of a bone that has no role. Many bones may have it."""


def marks_in(data: bytes) -> set[str] | None:
    """None for a file that has no list of them."""
    instructions = parse(data, "A sidecar", keep_comments=True).xpath("//processing-instruction('avaport')")
    for instruction in cast("list[Element]", instructions):
        marks = instruction.get("written")
        if marks is not None:
            return set(marks.split())
    return None


def marks_of(characteristics: Characteristics) -> set[str]:
    marks: set[str] = set()

    def collect(mark: str) -> bool:
        marks.add(mark)
        return False

    _filtered(characteristics, collect)
    return marks


def mark_of(*entry: object) -> str:
    """Of an entry's group, term and text, whatever their spacing."""
    words = " ".join(map(str, entry)).split()
    checksum = zlib.crc32(" ".join(words).encode(errors="replace"))
    return f"{checksum:08x}"


def without_remarks(typed: Characteristics, whole: Characteristics) -> Characteristics:
    """What stands in a group that we do not know is read into the last group of its section.

    Where the real entry for the same parameter or bone is still there, it is only a remark on that, and must not
    take its place.
    """
    real_terms: set[str] = set()
    for group, values in whole.appearance.items():
        if group != "BodyLook":
            real_terms.update(values)
    looks = {term: text for term, text in typed.appearance.get("BodyLook", {}).items() if term not in real_terms}
    appearance = _without_empty_groups(typed.appearance | {"BodyLook": looks})

    real_bones = {label.name for label in whole.bones if not _may_be_remark(label)}
    remarks = {label for label in typed.bones if _may_be_remark(label) and label.name in real_bones}
    bones = tuple(label for label in typed.bones if label not in remarks)
    return replace(typed, appearance=appearance, bones=bones)


def marked(data: bytes, written: set[str]) -> bytes:
    """A sidecar with the list of the marks of what Avaport has written in it."""
    return data + f'<?avaport written="{" ".join(sorted(written))}"?>\n'.encode()


def unmarked(characteristics: Characteristics, written: set[str]) -> Characteristics:
    """The entries that Avaport did not write."""
    return _filtered(characteristics, lambda mark: mark not in written)


def overlaid(under: Characteristics, over: Characteristics) -> Characteristics:
    """An entry of `over` takes the place of those for the same parameter, section, clip, bone or shape key."""
    blank = Characteristics()
    attributes = {name: getattr(over, name) for name in _ATTRIBUTES if getattr(over, name) != getattr(blank, name)}
    replaced_sections = set(map(_section_name, over.kept))
    remaining_sections = [text for text in under.kept if _section_name(text) not in replaced_sections]
    return replace(
        under,
        appearance=_overlaid_appearance(under.appearance, over.appearance),
        clips=_overlaid_labels(under.clips, over.clips, terms_are_unique=False),
        bones=_overlaid_labels(under.bones, over.bones, terms_are_unique=True),
        face=_overlaid_labels(under.face, over.face, terms_are_unique=True),
        kept=(*remaining_sections, *over.kept),
        **attributes,
    )


def _overlaid_appearance(under: _Appearance, over: _Appearance) -> _Appearance:
    """A parameter is replaced also where `over` has it in another group."""
    replaced = {term for values in over.values() for term in values}
    appearance = {}
    for group in (*under, *over):
        remaining = {term: text for term, text in under.get(group, {}).items() if term not in replaced}
        appearance[group] = remaining | over.get(group, {})
    return _without_empty_groups(appearance)


def _overlaid_labels(under: _Labels, over: _Labels, *, terms_are_unique: bool) -> _Labels:
    """A label replaces those for the same name; and those with the same term, where only one thing can have it."""
    names = {label.name for label in over}
    terms = {label.term for label in over} - {_NO_ROLE} if terms_are_unique else set()
    remaining = [label for label in under if label.name not in names and label.term not in terms]
    return (*remaining, *over)


def _may_be_remark(bone: Label) -> bool:
    return bone.group == "OtherBones" and bone.term != _NO_ROLE


def _without_empty_groups(appearance: _Appearance) -> _Appearance:
    return {group: values for group, values in appearance.items() if values}


def _section_name(xml: str) -> str:
    return local_name(parse(xml.encode(), "A kept section").tag)


def _filtered(whole: Characteristics, is_wanted: Callable[[str], bool]) -> Characteristics:
    """With the entries whose marks are wanted. It asks about every entry."""

    def keeps(*entry: object) -> bool:
        return is_wanted(mark_of(*entry))

    def kept_labels(labels: _Labels) -> _Labels:
        return tuple(label for label in labels if keeps(label.group, label.term, label.name))

    appearance = {}
    for group, values in whole.appearance.items():
        appearance[group] = {term: text for term, text in values.items() if keeps(group, term, text)}
    attributes = {name: getattr(whole, name) for name in _ATTRIBUTES if keeps(name, getattr(whole, name))}
    return Characteristics(
        appearance=_without_empty_groups(appearance),
        clips=kept_labels(whole.clips),
        bones=kept_labels(whole.bones),
        face=kept_labels(whole.face),
        kept=tuple(text for text in whole.kept if keeps(text)),
        **attributes,
    )
