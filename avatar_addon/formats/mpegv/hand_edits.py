"""Tell the entries that someone has typed into a sidecar from those that Avaport wrote, and keep the former.

A processing instruction at the file's end holds a checksum of each entry that Avaport wrote.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from ...model.components.characteristics import Characteristics, Label
from ..xml_text import Element, local_name, parse

_ATTRIBUTES = ("identifier", "name", "gender", "family")
_LABELS = ("clips", "bones", "face")


def marks_in(data: bytes) -> set[str] | None:
    """None for a file that has no list of them."""
    instructions = parse(data, "A sidecar", keep_comments=True).xpath("//processing-instruction('avaport')")
    lists = (each.get("written") for each in cast("list[Element]", instructions))
    return next((set(marks.split()) for marks in lists if marks is not None), None)


def marks_of(characteristics: Characteristics) -> set[str]:
    marks = set[str]()
    _where(characteristics, lambda mark: bool(marks.add(mark)))  # type: ignore[func-returns-value]
    return marks


def mark_of(*entry: object) -> str:
    """Of an entry's group, term and text, whatever their spacing."""
    words = " ".join(map(str, entry)).split()
    return f"{zlib.crc32(' '.join(words).encode(errors='replace')):08x}"


def without_remarks(typed: Characteristics, whole: Characteristics) -> Characteristics:
    """What stands in a group that we do not know is read into the last group of its section.

    Where the real entry for the same parameter or bone is still there, it is only a remark on that, and must not
    take its place.
    """
    real_terms = {term for group, values in whole.appearance.items() if group != "BodyLook" for term in values}
    real_bones = {label.name for label in whole.bones if label.group != "OtherBones" or label.term == "Bone"}
    others = {term: text for term, text in typed.appearance.get("BodyLook", {}).items() if term not in real_terms}
    appearance = {group: values for group, values in (typed.appearance | {"BodyLook": others}).items() if values}
    remarks = {
        each for each in typed.bones if each.group == "OtherBones" and each.term != "Bone" and each.name in real_bones
    }
    return replace(typed, appearance=appearance, bones=tuple(each for each in typed.bones if each not in remarks))


def marked(data: bytes, written: set[str]) -> bytes:
    return data + f'<?avaport written="{" ".join(sorted(written))}"?>\n'.encode()


def unmarked(characteristics: Characteristics, written: set[str]) -> Characteristics:
    """The entries that Avaport did not write."""
    return _where(characteristics, lambda mark: mark not in written)


def overlaid(under: Characteristics, over: Characteristics) -> Characteristics:
    """An entry of `over` takes the place of those for the same parameter, section, clip, bone or shape key."""
    blank, terms = Characteristics(), {term for values in over.appearance.values() for term in values}
    appearance = {
        group: {term: text for term, text in under.appearance.get(group, {}).items() if term not in terms}
        | over.appearance.get(group, {})
        for group in (*under.appearance, *over.appearance)
    }

    def labels(part: str) -> tuple[Label, ...]:
        names = {label.name for label in getattr(over, part)}
        roles = {label.term for label in getattr(over, part) if part != "clips"} - {"Bone"}
        return (*(x for x in getattr(under, part) if x.name not in names and x.term not in roles), *getattr(over, part))

    sections = set(map(_section, over.kept))
    return replace(
        under,
        appearance={group: values for group, values in appearance.items() if values},
        kept=(*(text for text in under.kept if _section(text) not in sections), *over.kept),
        **{name: getattr(over, name) for name in _ATTRIBUTES if getattr(over, name) != getattr(blank, name)},
        **{part: labels(part) for part in _LABELS},  # type: ignore[arg-type]
    )


def _section(text: str) -> str:
    return local_name(parse(text.encode(), "A kept section").tag)


def _where(whole: Characteristics, wanted: Callable[[str], bool]) -> Characteristics:
    def keeps(*entry: object) -> bool:
        return wanted(mark_of(*entry))

    appearance = {
        group: {term: text for term, text in values.items() if keeps(group, term, text)}
        for group, values in whole.appearance.items()
    }
    return Characteristics(
        appearance={group: values for group, values in appearance.items() if values},
        kept=tuple(text for text in whole.kept if keeps(text)),
        **{name: getattr(whole, name) for name in _ATTRIBUTES if keeps(name, getattr(whole, name))},
        **{part: tuple(x for x in getattr(whole, part) if keeps(x.group, x.term, x.name)) for part in _LABELS},  # type: ignore[arg-type]
    )
