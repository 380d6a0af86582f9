"""The sidecar: an avatar's characteristics as XML. It is written strictly, to `sidecar.xsd`, and read leniently."""

import re
from collections.abc import Mapping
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

NAMESPACE = "urn:avaport:mpegv:1"
SUFFIX = ".mpegv.xml"
BONE_GROUPS = ("HeadBones", "UpperBodyBones", "MiddleBodyBones", "DownBodyBones", "HandBones", "OtherBones")
FACE_GROUPS = ("Visemes", "Expressions")
LENGTHS = (
    *("BodyHeight", "ArmLength", "LegLength", "TorsoLength", "NeckLength", "HeadHeight", "Shoulders", "HipWidth"),
    *("ChestGirth", "WaistGirth", "HipGirth"),
)
_PARAMETERS = (*LENGTHS, "BodyThickness", "BodyFat", "TorsoMuscles", "NeckThickness")
_COLOURS = ("SkinColor", "HairColor", "EyeColor", "UpperClothesColor", "LowerClothesColor")
_SECTIONS = ("Avatar", "Appearance", "Animation", "Control", "BodyFeaturesControl", "FaceFeaturesControl")
_SPELLINGS = {
    name.lower(): name
    for group in (_SECTIONS, KEPT_SECTIONS, APPEARANCE_GROUPS, ANIMATION_GROUPS, BONE_GROUPS, FACE_GROUPS)
    for name in (*group, *_PARAMETERS, *_COLOURS)
} | {
    "appereance": "Appearance",
    "avatarappereance": "Appearance",
    "avatarappearance": "Appearance",
    "avataranimation": "Animation",
    "greetings": "Greeting",
    "neckthikness": "NeckThickness",
    **{name.lower().replace("color", "colour"): name for name in _COLOURS},
}
_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_UNIT_WORDS = {"metre": "m", "centimetre": "cm", "millimetre": "mm", "inch": "in", "inche": "in", "feet": "ft"}
_NUMBER = re.compile(r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]{1,2})?)\s*(m|cm|mm|in|ft)?", re.IGNORECASE)
_TALLEST_METRES = 10


def is_named_as_one(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def path_beside(avatar_file: Path) -> Path:
    return avatar_file.with_name(avatar_file.stem + SUFFIX)


def encode(characteristics: Characteristics, link: str = "", credits: Mapping[str, str] | None = None) -> bytes:
    """`link` is the name of the avatar's MP4. `credits` are for people to read; only those in the MP4 count."""
    root = etree.Element(_tag("Avatar"), nsmap={None: NAMESPACE})  # type: ignore[dict-item]
    family = "" if characteristics.family is None else str(characteristics.family)
    attributes = {"ID": str(characteristics.identifier), "Family": family}
    attributes |= {"Name": characteristics.name, "Gender": characteristics.gender}
    root.attrib.update({name: escape(value) for name, value in attributes.items() if value})
    url = quote(link, errors="surrogateescape")
    appearance = _child(root, "Appearance")
    values = [Label(g, name, text) for g, group in characteristics.appearance.items() for name, text in group.items()]
    _write_labels(appearance, APPEARANCE_GROUPS, values)
    for element in appearance.iter(_tag("BodyHeight")):
        element.set("Unit", "m")
    animation = _child(root, "Animation")
    _write_labels(animation, ANIMATION_GROUPS, list(characteristics.clips))
    if link:
        _child(_child(appearance, "AppearanceResources"), "AvatarURL").text = url
        _child(_child(animation, "AnimationResources"), "AnimationURL").text = url
    kept = [parse(text.encode(), "A kept section") for text in characteristics.kept]
    kept.sort(key=lambda element: KEPT_SECTIONS.index(local_name(element.tag)))
    early = [element for element in kept if local_name(element.tag) in KEPT_SECTIONS[:2]]
    places = [_child(root, local_name(element.tag)) for element in early]
    control = _child(root, "Control")
    _write_labels(_child(control, "BodyFeaturesControl"), BONE_GROUPS, list(characteristics.bones))
    _write_labels(_child(control, "FaceFeaturesControl"), FACE_GROUPS, list(characteristics.face))
    places += [_child(root, local_name(element.tag)) for element in kept[len(early) :]]
    for term, text in (credits or {}).items():
        _child(root, "Credit").attrib.update({"Term": escape(term), "Value": escape(text)})
    etree.indent(root)  # before the kept sections arrive, whose spacing is their own
    for place, element in zip(places, kept, strict=True):
        element.tail = place.tail
        root.replace(place, element)
    if not schema().validate(root):
        raise AvaportError(f"The avatar's description is not valid ({schema().error_log[0].message}); correct it.")  # type: ignore[index]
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
    own = {name: value for name, value in avatar.items() if _is_in_namespace_of(avatar, str(name))}
    attributes = {local_name(name).lower(): unescape(str(value).strip()) for name, value in own.items()}

    def number(name: str) -> int | None:
        text = attributes.get(name, "")
        return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else None

    controls = _sections(avatar, "Control")
    bodies = [part for control in controls for part in _sections(control, "BodyFeaturesControl")]
    faces = [part for control in controls for part in _sections(control, "FaceFeaturesControl")]
    identifier = number("id")
    return Characteristics(
        identifier=1 if identifier is None else identifier,
        name=attributes.get("name", ""),
        gender=attributes.get("gender", ""),
        family=number("family"),
        appearance=_read_appearance(_sections(avatar, "Appearance")),
        clips=_read_labels(_sections(avatar, "Animation"), ANIMATION_GROUPS, "SpecificActions"),
        bones=_read_labels(bodies, BONE_GROUPS, "OtherBones"),
        face=_read_labels(faces, FACE_GROUPS, "Expressions"),
        kept=tuple(_kept(element) for element in avatar if standard_name(element) in KEPT_SECTIONS),
    )


def _read_appearance(sections: list[Element]) -> dict[str, dict[str, str]]:
    appearance: dict[str, dict[str, str]] = {}
    for label in _read_labels(sections, APPEARANCE_GROUPS, "BodyLook"):
        appearance.setdefault(label.group, {})[_SPELLINGS.get(label.term.lower(), label.term)] = label.name
    heights = [element for section in sections for element in section.iter() if standard_name(element) == "BodyHeight"]
    heights = [element for element in heights if (element.text or "").strip()]
    scale, least = 1.0, 0.0
    if heights and (text := (heights[-1].text or "").strip()):
        match = _NUMBER.fullmatch(text)
        if not match or (height := float(match[1].replace(",", "."))) <= 0:
            raise DamagedFileError(f'BodyHeight is "{text[:40]}", where a length such as 1.65 is needed')
        unit = (match[2] or _unit_of(heights[-1])).lower()
        scale = _UNITS.get(unit, 1.0)
        if (not unit and height > _TALLEST_METRES) or (not match[2] and unit == "m" and 50 <= height <= 400):
            scale = 0.001 if height > 1000 else 0.01
        least = 2 * height * scale * (scale < 0.02)  # only the height may have been retyped in centimetres
        for group in appearance.values():
            group.pop("BodyHeight", None)
        appearance.setdefault("Body", {})["BodyHeight"] = text
    others = [element for section in sections for element in section.iter() if standard_name(element) in LENGTHS[1:]]
    units = {standard_name(element): _unit_of(element) for element in others}
    for group in appearance.values():
        for name in group.keys() & LENGTHS:
            if match := _NUMBER.fullmatch(group[name]):
                value = float(match[1].replace(",", "."))
                unit = (match[2] or units.get(name, "")).lower()
                group[name] = f"{value * _UNITS.get(unit, scale if value > least else 1):.6g}"
    return {name: group for name, group in appearance.items() if group}


def _unit_of(element: Element) -> str:
    """From its attribute; empty if it has none."""
    stated = {local_name(name).lower(): str(value) for name, value in element.attrib.items()}.get("unit", "")
    unit = _UNIT_WORDS.get(word := stated.strip().lower().removesuffix("s").replace("meter", "metre"), word)
    if unit and unit not in _UNITS:
        raise DamagedFileError(
            f'the unit of {standard_name(element)} is "{unit[:20]}", where {", ".join(_UNITS)} are known'
        )
    return unit


def _read_labels(sections: list[Element], groups: tuple[str, ...], default: str) -> tuple[Label, ...]:
    labels = []
    for child in (
        child for section in sections for child in section if not standard_name(child).lower().endswith("resources")
    ):
        group = standard_name(child) if standard_name(child) in groups else default
        for leaf in (leaf for leaf in child.iter() if (leaf.text or "").strip()):
            term, parent = local_name(leaf.tag), leaf.getparent()
            if groups is ANIMATION_GROUPS and term.lower() == "name" and parent is not None:
                term = local_name(parent.tag)  # the later form of an entry, with a Name and a Uri
            link = groups is ANIMATION_GROUPS and term.lower() in {"uri", "url"}
            if not link and term != "Avatar" and (term != "BodyHeight" or groups is APPEARANCE_GROUPS):
                labels.append(Label(group, term, unescape((leaf.text or "").strip())))
    return tuple(labels)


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
    element = etree.Element(_tag(name), nsmap={None: NAMESPACE})  # type: ignore[dict-item]
    for term, text in values.items():
        _child(element, term).text = escape(text)
    return etree.tostring(element, encoding="unicode")


def _write_labels(parent: Element, groups: tuple[str, ...], labels: list[Label]) -> None:
    for group in groups:
        if members := [label for label in labels if label.group == group]:
            element = _child(parent, group)
            for label in members:
                _child(element, label.term).text = escape(label.name)


def _sections(parent: Element, name: str) -> list[Element]:
    return [child for child in parent if standard_name(child) == name]


def standard_name(element: Element) -> str:
    """As we spell it, if it is one that we know."""
    name = local_name(element.tag)
    return _SPELLINGS.get(re.sub(r"[_.-]", "", name).lower(), name)


def _tag(name: str) -> str:
    return f"{{{NAMESPACE}}}{name}"


def _child(parent: Element, name: str) -> Element:
    try:
        return etree.SubElement(parent, _tag(name))
    except ValueError as error:
        raise AvaportError(f'"{name}" cannot be a term of the description; use one word of letters.') from error
