"""An avatar's description as a flat list of fields that a person can edit, and back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from lxml import etree

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status, Steps
from ...formats.mpegv import sidecar
from ...formats.xml_text import Element, escape, local_name, unescape
from ...humanoid import labels
from ...humanoid.plans import TAIL, plan_of
from ...humanoid.recognition.any_plan import recognise_figure
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics, Label
from ...teleport.look import describing, features
from . import open_scene

WHO = "Who"
LOOK = "Look"
BONES = "Bones"
CLIPS = "Clips"
FACE = "Face"
TRAITS = {
    "Personality": ("Openness", "Agreeableness", "Neuroticism", "Extraversion", "Conscientiousness"),
    "CommunicationSkills": (
        "InputVerbalCommunication",
        "InputNonVerbalCommunication",
        "OutputVerbalCommunication",
        "OutputNonVerbalCommunication",
    ),
    "HapticProperties": ("Stiffness", "Friction", "Temperature"),
}
_UNMEASURED = ("Age", "BodyFat", "TorsoMuscles", *(name for name in describing.GROUPS if name not in features.GROUPS))
"""These have a field even with no value. The many sliders have one only where they were measured."""


@dataclass(frozen=True)
class Field:
    section: str
    term: str
    """For a clip, its name."""
    text: str


def fields_of_open_scene(report: Report, settings: Settings, clip_names: list[str]) -> Steps[list[Field]]:
    avatar = yield from open_scene.read(replace(settings, clips=()), Report())
    yield Status("Describing the avatar")
    if not recognise_figure(avatar):
        report.warn(
            f'"{avatar.name}" is not recognised as a humanoid or a four-legged animal. It still exports; '
            "to give it clips or to teleport it, name its bones."
        )
    return fields_of(avatar, describing.describe(avatar), clip_names)


def fields_of(avatar: Avatar, whole: Characteristics, clip_names: list[str]) -> list[Field]:
    """`whole` has what was measured as well as what was stated."""
    fields = [Field(WHO, "Name", whole.name), Field(WHO, "Gender", whole.gender)]
    fields += _look_fields(whole)
    if len(avatar.skeleton):
        fields += _bone_fields(avatar)
    fields += _clip_fields(avatar.characteristics, clip_names)
    if avatar.shape_key_names:
        fields += _face_fields(whole)
    for section in TRAITS:
        fields += _trait_fields(whole.kept, section)
    return fields


def _look_fields(whole: Characteristics) -> list[Field]:
    texts = {term: text for group in whole.appearance.values() for term, text in group.items()}
    terms = dict.fromkeys((*texts, *_UNMEASURED))
    return [Field(LOOK, term, texts.get(term, "")) for term in terms]


def _bone_fields(avatar: Avatar) -> list[Field]:
    figure = recognise_figure(avatar)
    bones = figure.names if figure else avatar.roles
    # A tail goes on down its bones by itself, so only its first role needs a row while it is empty.
    roles = [role for role in plan_of(bones).parents if role in bones or role not in TAIL[1:]]
    return [Field(BONES, role, bones.get(role, "")) for role in roles]


def _clip_fields(stated: Characteristics, clip_names: list[str]) -> list[Field]:
    stated_labels = {label.name: label for label in stated.clips}
    fields = []
    for name in clip_names:
        label = stated_labels.get(name) or labels.clip_label(name)
        fields.append(Field(CLIPS, name, label.term))
    return fields


def _face_fields(whole: Characteristics) -> list[Field]:
    shape_keys = dict.fromkeys((*labels.VISEMES, *labels.EXPRESSIONS), "")
    shape_keys |= {label.term: label.name for label in whole.face}
    return [Field(FACE, term, key) for term, key in shape_keys.items()]


def _trait_fields(kept: tuple[str, ...], section: str) -> list[Field]:
    """The usual terms, and any others of the section that hold plain text."""
    texts = dict.fromkeys(TRAITS[section], "")
    elements = [etree.fromstring(markup) for markup in kept]
    for element in _named(elements, section):
        for child in element:
            if _is_element(child) and not len(child):
                texts[local_name(child.tag)] = unescape(child.text or "").strip()
    return [Field(section, term, text) for term, text in texts.items()]


def edited(stated: Characteristics, field: Field) -> Characteristics:
    """With one field other than a bone changed. An empty one is measured or guessed again."""
    text = field.text.strip()
    if field.section == WHO:
        return replace(stated, name=text) if field.term == "Name" else replace(stated, gender=text)
    if field.section == LOOK:
        return _with_look(stated, field.term, text)
    if field.section == CLIPS:
        return _with_clip_label(stated, field.term, text)
    if field.section == FACE:
        return _with_face_label(stated, field.term, text)
    return replace(stated, kept=_with_trait(stated.kept, field.section, field.term, text))


def _with_look(stated: Characteristics, term: str, text: str) -> Characteristics:
    """A term stays in the group that has it. Empty terms and empty groups go."""
    usual_group = describing.GROUPS.get(term, "Body")
    group = next((name for name, members in stated.appearance.items() if term in members), usual_group)
    texts = stated.appearance.get(group, {}) | {term: text}
    filled = {name: value for name, value in texts.items() if value}
    appearance = stated.appearance | {group: filled}
    return replace(stated, appearance={name: members for name, members in appearance.items() if members})


def _with_clip_label(stated: Characteristics, clip_name: str, term: str) -> Characteristics:
    clips = [label for label in stated.clips if label.name != clip_name]
    if term:
        clips.append(Label(labels.clip_label(term).group, term, clip_name))
    return replace(stated, clips=tuple(clips))


def _with_face_label(stated: Characteristics, term: str, shape_key: str) -> Characteristics:
    face = [label for label in stated.face if label.term != term]
    if shape_key:
        usual_group = "Visemes" if term in labels.VISEMES else "Expressions"
        group = next((label.group for label in stated.face if label.term == term), usual_group)
        face.append(Label(group, term, shape_key))
    return replace(stated, face=tuple(face))


def _with_trait(kept: tuple[str, ...], section: str, term: str, text: str) -> tuple[str, ...]:
    """Whatever else the section holds stays as it is."""
    elements = [etree.fromstring(markup) for markup in kept]
    sections = _named(elements, section)
    fresh_section = etree.fromstring(sidecar.section(section, {term: text}))
    entries = [(parent, entry) for parent in sections for entry in _named(parent, term)]
    for parent, entry in entries:
        entry.text = escape(text)
        if not text and not entry.attrib:
            parent.remove(entry)
    if text and not entries:
        if sections:
            sections[0].append(fresh_section[0])
        else:
            elements.append(fresh_section)
    return tuple(etree.tostring(element, encoding="unicode") for element in elements)


def _named(nodes: Iterable[Element], name: str) -> list[Element]:
    return [node for node in nodes if _is_element(node) and local_name(node.tag) == name]


def _is_element(node: Element) -> bool:
    """And no comment or processing instruction, whose tag is a function."""
    return isinstance(node.tag, str)
