"""The sidecar: an avatar's characteristics as XML. It is written strictly, to `sidecar.xsd`, and read leniently."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import quote

from lxml import etree

from ...core.errors import AvaportError, DamagedFileError
from ...model.components.characteristics import (
    ANIMATION_GROUPS,
    APPEARANCE_GROUPS,
    KEPT_SECTIONS,
    Characteristics,
    Label,
)
from ..xml_text import Element, escape, local_name, parse, unescape
from . import lengths

NAMESPACE = "urn:avaport:mpegv:1"
SUFFIX = ".mpegv.xml"
BONE_GROUPS = ("HeadBones", "UpperBodyBones", "MiddleBodyBones", "DownBodyBones", "HandBones", "OtherBones")
FACE_GROUPS = ("Visemes", "Expressions")
LENGTHS = (
    *("BodyHeight", "ArmLength", "LegLength", "TorsoLength", "NeckLength", "HeadHeight", "Shoulders", "HipWidth"),
    *("ChestGirth", "WaistGirth", "HipGirth"),
)
_PARAMETERS = (*LENGTHS, "BodyThickness", "BodyFat", "TorsoMuscles", "NeckThickness")
_COLOURS = (
    *("SkinColor", "HairColor", "EyeColor", "LipColor", "EyebrowColor", "NailColor"),
    *("UpperClothesColor", "LowerClothesColor"),
)
_SECTIONS = ("Avatar", "Appearance", "Animation", "Control", "BodyFeaturesControl", "FaceFeaturesControl")
_KNOWN_NAMES = (
    *_SECTIONS,
    *KEPT_SECTIONS,
    *APPEARANCE_GROUPS,
    *ANIMATION_GROUPS,
    *BONE_GROUPS,
    *FACE_GROUPS,
    *_PARAMETERS,
    *_COLOURS,
)
_SPELLINGS = {
    **{name.lower(): name for name in _KNOWN_NAMES},
    **{name.lower().replace("color", "colour"): name for name in _COLOURS},
    "appereance": "Appearance",
    "avatarappereance": "Appearance",
    "avatarappearance": "Appearance",
    "avataranimation": "Animation",
    "greetings": "Greeting",
    "neckthikness": "NeckThickness",
}
"""Ours, by those that are read, in lower case."""
_KEPT_BEFORE_CONTROL = ("CommunicationSkills", "Personality")
"""The schema puts the other kept sections after it."""
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")


def is_named_as_one(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def path_beside(avatar_file: Path) -> Path:
    return avatar_file.with_name(avatar_file.stem + SUFFIX)


def encode(characteristics: Characteristics, link: str = "", credits: Mapping[str, str] | None = None) -> bytes:
    """`link` is the name of the avatar's MP4. `credits` are for people to read; only those in the MP4 count."""
    root = _avatar_element(characteristics)
    appearance = _add_appearance(root, characteristics.appearance)
    animation = _add(root, "Animation")
    _add_labels(animation, ANIMATION_GROUPS, characteristics.clips)
    if link:
        url = quote(link, errors="surrogateescape")
        _add(_add(appearance, "AppearanceResources"), "AvatarURL").text = url
        _add(_add(animation, "AnimationResources"), "AnimationURL").text = url

    # Kept sections have their own spacing, so empty ones stand in for them until all else is indented.
    kept = [parse(text.encode(), "A kept section") for text in characteristics.kept]
    kept.sort(key=lambda element: KEPT_SECTIONS.index(local_name(element.tag)))
    kept_names = [local_name(element.tag) for element in kept]
    stand_ins = [_add(root, name) for name in kept_names if name in _KEPT_BEFORE_CONTROL]
    control = _add(root, "Control")
    _add_labels(_add(control, "BodyFeaturesControl"), BONE_GROUPS, characteristics.bones)
    _add_labels(_add(control, "FaceFeaturesControl"), FACE_GROUPS, characteristics.face)
    stand_ins += [_add(root, name) for name in kept_names if name not in _KEPT_BEFORE_CONTROL]
    for term, text in (credits or {}).items():
        _add(root, "Credit").attrib.update({"Term": escape(term), "Value": escape(text)})
    etree.indent(root)
    for stand_in, element in zip(stand_ins, kept, strict=True):
        element.tail = stand_in.tail
        root.replace(stand_in, element)

    if not schema().validate(root):
        fault = schema().error_log[0].message  # type: ignore[index]
        raise AvaportError(f"The avatar's description is not valid ({fault}); correct it.")
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8") + b"\n"


@cache
def schema() -> etree.XMLSchema:
    return etree.XMLSchema(etree.fromstring(Path(__file__).with_name("sidecar.xsd").read_bytes()))


def decode(data: bytes, source: str) -> Characteristics:
    """`source` names the file in messages."""
    try:
        root = parse(data, f'"{source}"')
        avatar = next((element for element in root.iter() if standard_name(element) == "Avatar"), None)
        if avatar is None:
            raise DamagedFileError("it has no Avatar element")
        return _read(avatar)
    except DamagedFileError as error:
        raise AvaportError(f'The sidecar "{source}" cannot be read: {error}. Correct or remove it.') from error


def _read(avatar: Element) -> Characteristics:
    attributes = {}
    for name, value in avatar.items():
        if _is_in_namespace_of(avatar, str(name)):
            attributes[local_name(name).lower()] = unescape(str(value).strip())
    controls = _sections(avatar, "Control")
    bodies = [part for control in controls for part in _sections(control, "BodyFeaturesControl")]
    faces = [part for control in controls for part in _sections(control, "FaceFeaturesControl")]
    identifier = _whole_number(attributes.get("id", ""))
    return Characteristics(
        identifier=1 if identifier is None else identifier,
        name=attributes.get("name", ""),
        gender=attributes.get("gender", ""),
        family=_whole_number(attributes.get("family", "")),
        appearance=_read_appearance(_sections(avatar, "Appearance")),
        clips=_read_labels(_sections(avatar, "Animation"), ANIMATION_GROUPS, "SpecificActions"),
        bones=_read_labels(bodies, BONE_GROUPS, "OtherBones"),
        face=_read_labels(faces, FACE_GROUPS, "Expressions"),
        kept=tuple(_kept(element) for element in avatar if standard_name(element) in KEPT_SECTIONS),
    )


def _whole_number(text: str) -> int | None:
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else None


def _read_appearance(sections: list[Element]) -> dict[str, dict[str, str]]:
    """As `Characteristics.appearance`. The last height counts, in whichever group it stands."""
    appearance: dict[str, dict[str, str]] = {}
    for label in _read_labels(sections, APPEARANCE_GROUPS, "BodyLook"):
        parameter = _SPELLINGS.get(label.term.lower(), label.term)
        appearance.setdefault(label.group, {})[parameter] = label.name
    elements = [element for section in sections for element in section.iter()]
    heights = [element for element in elements if standard_name(element) == "BodyHeight" and _text(element)]
    assumed_unit = lengths.AssumedUnit()
    if heights:
        assumed_unit = lengths.unit_assumed_from(heights[-1])
        for group in appearance.values():
            group.pop("BodyHeight", None)
        appearance.setdefault("Body", {})["BodyHeight"] = _text(heights[-1])

    attribute_units = {}
    for element in elements:
        name = standard_name(element)
        if name in LENGTHS and name != "BodyHeight":
            attribute_units[name] = lengths.unit_of(element, name)
    for group in appearance.values():
        for name in group.keys() & LENGTHS:
            group[name] = lengths.in_metres(group[name], attribute_units.get(name, ""), assumed_unit)
    return {name: group for name, group in appearance.items() if group}


def _read_labels(sections: list[Element], groups: tuple[str, ...], default_group: str) -> tuple[Label, ...]:
    """Every element with a text, at any depth. Those outside the known `groups` go into the default one."""
    labels = []
    children = [child for section in sections for child in section]
    for child in children:
        name = standard_name(child)
        if name.lower().endswith("resources"):
            continue
        group = name if name in groups else default_group
        for leaf in child.iter():
            term = _term_of(leaf, groups)
            if term and _text(leaf):
                labels.append(Label(group, term, unescape(_text(leaf))))
    return tuple(labels)


def _term_of(leaf: Element, groups: tuple[str, ...]) -> str | None:
    """None for an element that is no entry in a section with these groups."""
    term = local_name(leaf.tag)
    if groups is ANIMATION_GROUPS:  # the later form of an entry has a Name and a Uri inside it
        parent = leaf.getparent()
        if term.lower() == "name" and parent is not None:
            term = local_name(parent.tag)
        if term.lower() in {"uri", "url"}:
            return None
    is_misplaced_height = term == "BodyHeight" and groups is not APPEARANCE_GROUPS
    return None if term == "Avatar" or is_misplaced_height else term


def _text(element: Element) -> str:
    return (element.text or "").strip()


def _is_in_namespace_of(element: Element, attribute: str) -> bool:
    return etree.QName(attribute).namespace in {None, etree.QName(element).namespace}


def _kept(element: Element) -> str:
    """The section under our namespace. So are its children, unless they have one of their own."""
    namespace = etree.QName(element).namespace
    copy = etree.Element(_tag(standard_name(element)), dict(element.items()), nsmap={None: NAMESPACE})  # type: ignore[dict-item, arg-type]
    copy.text = element.text
    copy.extend(list(element))
    for inner in copy.iterdescendants():
        if etree.QName(inner).namespace in {namespace, None}:
            inner.tag = _tag(local_name(inner.tag))
    return etree.tostring(copy, encoding="unicode")


def section(name: str, values: dict[str, str]) -> str:
    """One of `KEPT_SECTIONS`, from simple values."""
    element = new_element(name)
    for term, text in values.items():
        _add(element, term).text = escape(text)
    return etree.tostring(element, encoding="unicode")


def new_element(name: str) -> Element:
    """In our namespace, which it declares as the default."""
    return etree.Element(_tag(name), nsmap={None: NAMESPACE})  # type: ignore[dict-item]


def _avatar_element(characteristics: Characteristics) -> Element:
    attributes = {
        "ID": str(characteristics.identifier),
        "Family": "" if characteristics.family is None else str(characteristics.family),
        "Name": characteristics.name,
        "Gender": characteristics.gender,
    }
    root = new_element("Avatar")
    root.attrib.update({name: escape(value) for name, value in attributes.items() if value})
    return root


def _add_appearance(root: Element, values: dict[str, dict[str, str]]) -> Element:
    labels = []
    for group, parameters in values.items():
        labels += [Label(group, name, text) for name, text in parameters.items()]
    appearance = _add(root, "Appearance")
    _add_labels(appearance, APPEARANCE_GROUPS, labels)
    for height in appearance.iter(_tag("BodyHeight")):
        height.set("Unit", "m")
    return appearance


def _add_labels(parent: Element, groups: tuple[str, ...], labels: Sequence[Label]) -> None:
    for group in groups:
        members = [label for label in labels if label.group == group]
        if members:
            element = _add(parent, group)
            for label in members:
                _add(element, label.term).text = escape(label.name)


def _sections(parent: Element, name: str) -> list[Element]:
    return [child for child in parent if standard_name(child) == name]


def standard_name(element: Element) -> str:
    """As we spell it, if it is one that we know."""
    name = local_name(element.tag)
    return _SPELLINGS.get(re.sub(r"[_.-]", "", name).lower(), name)


def _tag(name: str) -> str:
    return f"{{{NAMESPACE}}}{name}"


def _add(parent: Element, name: str) -> Element:
    try:
        return etree.SubElement(parent, _tag(name))
    except ValueError as error:
        raise AvaportError(f'"{name}" cannot be a term of the description; use one word of letters.') from error
