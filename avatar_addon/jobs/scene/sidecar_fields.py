"""An avatar's description as a flat list of fields that a person can edit, and back."""

from dataclasses import dataclass, replace

from lxml import etree

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status, Steps
from ...formats.mpegv import sidecar
from ...formats.xml_text import escape, local_name, unescape
from ...humanoid import labels
from ...humanoid.recognition.recognise import recognise
from ...humanoid.roles import PARENTS
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics, Label
from ...teleport.look import describing
from . import open_scene

WHO, LOOK, BONES, CLIPS, FACE = "Who", "Look", "Bones", "Clips", "Face"
TRAITS = {
    "Personality": ("Openness", "Agreeableness", "Neuroticism", "Extraversion", "Conscientiousness"),
    "CommunicationSkills": tuple(
        f"{way}{kind}Communication" for way in ("Input", "Output") for kind in ("Verbal", "NonVerbal")
    ),
    "HapticProperties": ("Stiffness", "Friction", "Temperature"),
}
_UNMEASURED = ("BodyFat", "TorsoMuscles", *describing.GROUPS)


@dataclass(frozen=True)
class Field:
    section: str
    term: str
    """For a clip, its name."""
    text: str


def fields_of_open_scene(report: Report, settings: Settings, clip_names: list[str]) -> Steps[list[Field]]:
    avatar = yield from open_scene.read(replace(settings, clips=()), Report())
    yield Status("Describing the avatar")
    if not recognise(avatar):
        report.warn(
            f'"{avatar.name}" is not recognised as a humanoid. It still exports; to teleport it, name its bones.'
        )
    return fields_of(avatar, describing.describe(avatar), clip_names)


def fields_of(avatar: Avatar, whole: Characteristics, clip_names: list[str]) -> list[Field]:
    roles = humanoid.names if (humanoid := recognise(avatar)) else avatar.roles
    look = {term: text for values in whole.appearance.values() for term, text in values.items()}
    stated = {label.name: label for label in avatar.characteristics.clips}
    face = dict.fromkeys((*labels.VISEMES, *labels.EXPRESSIONS), "") | {label.term: label.name for label in whole.face}
    fields = [Field(WHO, "Name", whole.name), Field(WHO, "Gender", whole.gender)]
    fields += [Field(LOOK, term, look.get(term, "")) for term in dict.fromkeys((*look, *_UNMEASURED))]
    fields += [Field(BONES, role, roles.get(role, "")) for role in PARENTS if len(avatar.skeleton)]
    fields += [Field(CLIPS, name, (stated.get(name) or labels.clip_label(name)).term) for name in clip_names]
    fields += [Field(FACE, term, key) for term, key in face.items() if avatar.shape_key_names]
    for section, terms in TRAITS.items():
        leaves = [
            leaf
            for text in whole.kept
            if local_name((element := etree.fromstring(text)).tag) == section
            for leaf in element
        ]
        values = {
            local_name(leaf.tag): unescape(leaf.text or "").strip()
            for leaf in leaves
            if isinstance(leaf.tag, str) and not len(leaf)
        }
        fields += [Field(section, term, text) for term, text in (dict.fromkeys(terms, "") | values).items()]
    return fields


def edited(stated: Characteristics, field: Field) -> Characteristics:
    """With one field other than a bone changed. An empty one is measured or guessed again."""
    term, text = field.term, field.text.strip()
    if field.section == WHO:
        return replace(stated, name=text) if term == "Name" else replace(stated, gender=text)
    if field.section == LOOK:
        group = next(
            (name for name, members in stated.appearance.items() if term in members),
            describing.GROUPS.get(term, "Body"),
        )
        values = {name: value for name, value in (stated.appearance.get(group, {}) | {term: text}).items() if value}
        return replace(
            stated,
            appearance={name: members for name, members in (stated.appearance | {group: values}).items() if members},
        )
    if field.section == CLIPS:
        new = [Label(labels.clip_label(text).group, text, term)] if text else []
        return replace(stated, clips=(*(label for label in stated.clips if label.name != term), *new))
    if field.section == FACE:
        others = [label for label in stated.face if label.term != term]
        group = next(
            (label.group for label in stated.face if label.term == term),
            "Visemes" if term in labels.VISEMES else "Expressions",
        )
        return replace(stated, face=(*others, *([Label(group, term, text)] if text else [])))
    return replace(stated, kept=_with_trait(stated.kept, field.section, term, text))


def _with_trait(kept: tuple[str, ...], section: str, term: str, text: str) -> tuple[str, ...]:
    """Whatever else the section holds stays as it is."""
    elements = [etree.fromstring(markup) for markup in kept]
    sections = [element for element in elements if local_name(element.tag) == section]
    fresh = etree.fromstring(sidecar.section(section, {term: text}))
    leaves = [
        (element, leaf)
        for element in sections
        for leaf in element
        if isinstance(leaf.tag, str) and local_name(leaf.tag) == term
    ]
    for element, leaf in leaves:
        leaf.text = escape(text)
        if not text and not leaf.attrib:
            element.remove(leaf)
    if text and not leaves:
        sections[0].append(fresh[0]) if sections else elements.append(fresh)
    return tuple(etree.tostring(element, encoding="unicode") for element in elements)
