"""Carry what people have added to a sidecar into the next one: comments, attributes and elements that we do not read.

The new document is written strictly, from the avatar. The old one is then walked beside it, and all in it that is no
entry of ours is grafted on at the same place. `hand_edits.py` sees to the entries themselves.
"""

from collections.abc import Collection, Iterator
from copy import deepcopy

from lxml import etree

from ...model.components.characteristics import ANIMATION_GROUPS, APPEARANCE_GROUPS, KEPT_SECTIONS
from ..xml_text import Element, local_name, parse, unescape
from .hand_edits import mark_of
from .sidecar import BONE_GROUPS, FACE_GROUPS, LENGTHS, NAMESPACE, new_element, standard_name

_PARTS = {
    "Avatar": ("Appearance", "Animation", "Control"),
    "Appearance": (*APPEARANCE_GROUPS, "AppearanceResources"),
    "Animation": (*ANIMATION_GROUPS, "AnimationResources"),
    "Control": ("BodyFeaturesControl", "FaceFeaturesControl"),
    "BodyFeaturesControl": BONE_GROUPS,
    "FaceFeaturesControl": FACE_GROUPS,
}
"""The elements that only hold others, by their parent."""
_LINKS = ("AvatarURL", "AnimationURL")
_OUR_ATTRIBUTES = {
    "Avatar": {"id", "family", "name", "gender"},
    "Credit": {"term", "value"},
    **{length: {"unit"} for length in LENGTHS},
}
"""In lower case, by their element."""
_NUMBER_ATTRIBUTES = {"id", "family"}
_WITHOUT_ENTRIES = {"Avatar", "Control"}
"""Text directly below these is not read."""
_OUR_INSTRUCTION = "avaport"
_INDENT = "  "


def credit_terms(data: bytes) -> set[str]:
    avatar = _avatar_in(parse(data, "A sidecar"))
    credits = [each for each in _elements(avatar) if standard_name(each) == "Credit"]
    return {unescape(credit.get("Term", "")) for credit in credits}


def with_additions(new_data: bytes, old_data: bytes, own_marks: Collection[str], own_credits: Collection[str]) -> bytes:
    """Of the old document, Avaport wrote the entries with `own_marks`, and the credits with the terms `own_credits`."""
    new = parse(new_data, "A sidecar")
    old_root = parse(old_data, "A sidecar", keep_comments=True)
    old = _avatar_in(old_root)
    _Grafter(etree.QName(old).namespace, own_marks, own_credits).graft(old, new)
    before = [node for node in old_root.itersiblings(preceding=True) if not _is_our_instruction(node)][::-1]
    after = [node for node in old_root.itersiblings() if not _is_our_instruction(node)]
    if old is old_root:
        root = new
    else:  # the avatar stands inside a larger document, which stays
        _put_instead(old, new)
        root = old_root
    lines = [etree.tostring(node, encoding="UTF-8", with_tail=False) for node in (*before, root, *after)]
    declaration = new_data.partition(b"\n")[0]
    document_type: str = old_root.getroottree().docinfo.doctype  # type: ignore[attr-defined]
    return b"\n".join(filter(None, [declaration, document_type.encode(), *lines])) + b"\n"


class _Grafter:
    def __init__(self, namespace: str | None, own_marks: Collection[str], own_credits: Collection[str]) -> None:
        """`namespace` is the old document's, whatever that is."""
        self._namespaces = {namespace, NAMESPACE, None}
        self._own_marks = own_marks
        self._own_credits = own_credits
        self._claimed: set[Element] = set()
        """The new elements that already stand for an old one."""

    def graft(self, old: Element, new: Element) -> None:
        """For an element that only holds others."""
        _copy_attributes(old, new)
        placed: list[Element] = []  # not an index, since grafting a child may remove elements before it
        if (old.text or "").strip():
            _place_next(new, placed, _comment(old.text))
        for child in old:
            for addition in self._additions(child, old, new):
                _place_next(new, placed, addition)
            if (child.tail or "").strip():
                _place_next(new, placed, _comment(child.tail))

    def _additions(self, child: Element, old: Element, new: Element) -> Iterator[Element]:
        """What stands for an old child: an element of the new document, or one to insert there."""
        if not isinstance(child.tag, str):
            if not _is_our_instruction(child):
                yield deepcopy(child)
            return
        name = standard_name(child)
        parent_name = standard_name(old)
        if name in _PARTS.get(parent_name, ()):
            yield from self._part(child, new)
        elif parent_name == "Avatar" and name in KEPT_SECTIONS:
            yield from self._kept_section(child, new)
        elif parent_name == "Avatar" and name == "Credit" and unescape(child.get("Term", "")) in self._own_credits:
            term = child.get("Term")
            credit = next((each for each in new if each.get("Term") == term), None)
            yield from self._entry(child, credit)
        elif not self._is_entry(child, parent_name):
            yield self._unknown(child, new)
        else:
            twin = self._twin_of(child, new)
            if twin is not None or self._is_our_entry(child, parent_name):
                yield from self._entry(child, twin)
            else:  # such as the first of two values for one parameter
                yield self._unknown(child, new)

    def _part(self, old: Element, new_parent: Element) -> Iterator[Element]:
        """One that the new document lacks is made, and is kept if anything is grafted on it."""
        name = standard_name(old)
        new = _first_named(_elements(new_parent), name)
        if new is not None:
            self.graft(old, new)
            yield new
            return
        new = new_element(name)
        new_parent.append(new)  # grafting needs its section and its depth
        self.graft(old, new)
        new_parent.remove(new)
        if len(new) or new.attrib:
            yield new

    def _kept_section(self, old: Element, new_parent: Element) -> Iterator[Element]:
        """Its elements came with the entries, but its comments did not."""
        new = _first_named(self._unclaimed(_elements(new_parent)), standard_name(old))
        comments = [deepcopy(node) for node in old.iter() if not isinstance(node.tag, str)]
        if new is None:
            yield from comments
            return
        if comments and _content(old) == _content(new):
            new = _put_instead(new, deepcopy(old))
        else:
            for comment in comments:
                _insert(new, len(new), comment)
        self._claimed.add(new)
        yield new

    def _is_entry(self, element: Element, parent_name: str) -> bool:
        if parent_name.endswith("Resources"):
            return standard_name(element) in _LINKS and "/" not in _text(element)  # ours is a file's name
        is_ours = etree.QName(element).namespace in self._namespaces
        return is_ours and bool(_text(element)) and parent_name not in _WITHOUT_ENTRIES

    def _is_our_entry(self, entry: Element, group: str) -> bool:
        return mark_of(group, local_name(entry.tag), unescape(_text(entry))) in self._own_marks

    def _twin_of(self, old: Element, new_parent: Element) -> Element | None:
        """The same entry in the new document. Its value may have been measured again, and its group corrected."""
        name = standard_name(old)
        namesakes = [each for each in self._leaves_around(new_parent) if standard_name(each) == name]
        for each in namesakes:
            if _text(each) == _text(old):
                return each
        is_one_of_many = name == "Bone" or standard_name(_section_of(new_parent)) == "Animation"
        is_last = all(standard_name(each) != name for each in old.itersiblings("{*}*"))
        may_differ = name in _LINKS or (is_last and not is_one_of_many)
        return namesakes[0] if namesakes and may_differ else None

    def _entry(self, old: Element, new: Element | None) -> Iterator[Element]:
        """What was added to an entry that is gone stays as a comment, since the entry would be false."""
        if new is None:
            if _foreign_attributes(old) or len(old):
                yield _comment(etree.tostring(old, encoding="unicode", with_tail=False))
            return
        self._claimed.add(new)
        _copy_attributes(old, new)
        for inner in old:
            copy = self._unknown(inner, new) if isinstance(inner.tag, str) else deepcopy(inner)
            new.append(copy)
            copy.tail = None
        yield new

    def _unknown(self, old: Element, new_parent: Element) -> Element:
        """Its leaves may have been read as entries. It takes their place, or they would stand twice."""
        if standard_name(new_parent) not in _WITHOUT_ENTRIES:
            for leaf in old.iter("{*}*"):
                entry = self._entry_read_from(leaf, new_parent)
                if entry is not None and _text(leaf):
                    _remove_entry(entry, keep=new_parent)
        copy = deepcopy(old)
        self._claimed.update(copy.iter())
        return copy

    def _entry_read_from(self, leaf: Element, new_parent: Element) -> Element | None:
        names = {standard_name(leaf)}
        parent = leaf.getparent()
        if local_name(leaf.tag).lower() == "name" and parent is not None:  # a clip's Name is read under its parent's
            names.add(standard_name(parent))
        for entry in self._leaves_around(new_parent):
            if standard_name(entry) in names and self._was_read_from(entry, leaf):
                return entry
        return None

    def _was_read_from(self, entry: Element, leaf: Element) -> bool:
        """A length may have been converted to metres. An entry that we wrote ourselves came from elsewhere."""
        group = entry.getparent()
        assert group is not None
        if standard_name(leaf) in LENGTHS:
            return standard_name(leaf) == "BodyHeight" or standard_name(group) == "BodyLook"
        return _text(entry) == _text(leaf) and not self._is_our_entry(entry, standard_name(group))

    def _leaves_around(self, parent: Element) -> list[Element]:
        """The entries of its whole section that stand for no old one yet, with its own first."""
        every = dict.fromkeys([*_elements(parent), *_section_of(parent).iter("{*}*")])
        return [each for each in self._unclaimed(every) if _text(each) and not _elements(each)]

    def _unclaimed(self, elements: Collection[Element]) -> list[Element]:
        return [each for each in elements if each not in self._claimed]


def _avatar_in(root: Element) -> Element:
    return next(each for each in root.iter("{*}*") if standard_name(each) == "Avatar")


def _first_named(elements: list[Element], name: str) -> Element | None:
    return next((each for each in elements if standard_name(each) == name), None)


def _section_of(element: Element) -> Element:
    """The child of the root that holds it."""
    chain = [element, *element.iterancestors()]
    return chain[-2] if len(chain) > 1 else element


def _elements(parent: Element) -> list[Element]:
    return [child for child in parent if isinstance(child.tag, str)]


def _text(element: Element) -> str:
    """Its own, without what comments cut it into."""
    return "".join([element.text or "", *(child.tail or "" for child in element)]).strip()


def _content(section: Element) -> list[tuple[str, str, list[tuple[str, str]]]]:
    """The name, text and attributes of all inside it, to compare sections whatever their comments and spacing."""
    inner = section.iterdescendants("{*}*")
    return [(local_name(each.tag), _text(each), sorted(each.items())) for each in inner]  # type: ignore[arg-type]


def _is_our_instruction(node: Element) -> bool:
    return getattr(node, "target", None) == _OUR_INSTRUCTION


def _foreign_attributes(old: Element) -> dict[str, str]:
    """Those that we do not read, which include a number of ours that is no number."""
    ours = _OUR_ATTRIBUTES.get(standard_name(old), set())
    foreign = {}
    for name, value in old.items():
        is_false_number = name.lower() in _NUMBER_ATTRIBUTES and not str(value).strip(" +-").isdigit()
        if name.lower() not in ours or is_false_number:
            foreign[str(name)] = str(value)
    return foreign


def _copy_attributes(old: Element, new: Element) -> None:
    new.attrib.update(list(_foreign_attributes(old).items()))
    prefixes = {prefix: uri for prefix, uri in old.nsmap.items() if prefix}
    if prefixes and _foreign_attributes(old):  # a value may use a prefix too
        root = new.getroottree().getroot()
        kept = [prefix for prefix in {*prefixes, *root.nsmap} if prefix]
        etree.cleanup_namespaces(root, top_nsmap=prefixes, keep_ns_prefixes=kept)


def _comment(text: str | None) -> Element:
    words = (text or "").strip().replace("--", "- - ")  # XML forbids two hyphens in a comment
    return etree.Comment(f" {words} ")


def _place_next(parent: Element, placed: list[Element], node: Element) -> None:
    """Add a node to `placed`. If it has no parent yet, it goes after the last of those that `parent` still has."""
    if node.getparent() is None:
        last = next((each for each in reversed(placed) if each.getparent() is parent), None)
        _insert(parent, 0 if last is None else parent.index(last) + 1, node)
    placed.append(node)


def _insert(parent: Element, place: int, node: Element) -> None:
    """On a line of its own."""
    depth = len(list(parent.iterancestors()))
    outer = "\n" + _INDENT * depth
    inner = outer + _INDENT
    if place and not (parent[place - 1].tail or "").strip():
        parent[place - 1].tail = inner
    elif not place and not (parent.text or "").strip():
        parent.text = inner
    node.tail = inner if place < len(parent) else outer
    parent.insert(place, node)


def _put_instead(element: Element, other: Element) -> Element:
    parent = element.getparent()
    assert parent is not None
    other.tail = element.tail
    parent.replace(element, other)
    return other


def _remove_entry(entry: Element, keep: Element) -> None:
    """And its group, if that is then empty and is not `keep`."""
    group = entry.getparent()
    assert group is not None
    group.remove(entry)
    section = group.getparent()
    if not len(group) and not group.attrib and group is not keep and section is not None:
        section.remove(group)
