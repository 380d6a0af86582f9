"""Give an avatar the face keys that a world asks for, from whatever it has.

A term that one of the avatar's keys shows by itself gets that key, under the world's name. A term that needs a mix of
keys gets a new one. The avatar's other keys stay, and give way where they have one of the world's names.
"""

from dataclasses import dataclass, replace

from ...core.names import distinct
from ...core.report import Report, listed
from ...humanoid.face.dancing import with_dance_shapes
from ...humanoid.face.making import with_working_face
from ...humanoid.labels import RESTING, VISEMES, key_labels
from ...humanoid.mixes import Mix, key_of, mixes_of
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.characteristics import Label
from .definitions import World

_MOUTHLESS_TERMS = {"blink", "blinkLeft", "blinkRight", *RESTING}


@dataclass(frozen=True)
class _Sources:
    """Where the world's keys come from."""

    renamed: dict[str, str]
    """The world's name for each of the avatar's own keys that serves as it is."""
    built: dict[str, Mix]
    """By the world's name."""


def with_face_of(avatar: Avatar, world: World, report: Report) -> tuple[Avatar, dict[str, str]]:
    """The avatar with the world's face keys, and rows for the report."""
    if not world.keeps_shape_keys:
        return _without_keys(avatar, world, report), {}
    if not world.face:
        return avatar, {}
    face = with_working_face(require_humanoid(avatar))
    avatar = face.avatar
    made = face.sources
    mixes = mixes_of(avatar)
    sources = _find_sources(avatar, world, mixes, set(made))
    # Those that were only made to build from are dropped, and so are keys of the world's names that show nothing.
    working = {bind.key for mix in mixes.values() for bind in mix}
    dropped = set(made) | (set(world.face.values()) - working)
    dances: dict[str, Mix] = {}
    if world.dance_keys:
        dance_face, dances = with_dance_shapes(avatar)
        avatar = dance_face.avatar
        # The artist's own stay, unless they have become the world's visemes.
        own = {name for name, mix in dances.items() if mix[0].key == name and name not in sources.renamed}
        dances = {name: mix for name, mix in dances.items() if name not in own}
        dropped |= dance_face.sources.keys() | (dances.keys() - sources.renamed.keys())
    with_dances = replace(sources, built=sources.built | dances)
    avatar = _with_keys(avatar, with_dances, dropped, mouth_meshes={bind.mesh for bind in mixes.get("aa", ())})

    present = {*sources.renamed.values(), *sources.built}
    found = {term: name for term, name in world.face.items() if name in present}
    lacking = [name for term, name in world.face.items() if term not in found]
    if lacking and found.keys() <= _MOUTHLESS_TERMS:
        report.warn(
            f'"{avatar.name}" has no mouth that Avaport can move, so it will be mute; give it a shape key "aa".'
        )
    rows = {
        "Face keys named": ", ".join(name for name in found.values() if name not in sources.built),
        "Face keys built": ", ".join(sources.built),
        "Dance keys built": " ".join(dances),
        "Made from": ", ".join(dict.fromkeys(made.values())),
        "Added to the mesh": ", ".join(face.edits),
        "Face keys lacking": ", ".join(lacking),
    }
    return _with_labels(avatar, found), rows


def _find_sources(avatar: Avatar, world: World, mixes: dict[str, Mix], made: set[str]) -> _Sources:
    """`mixes` are by term. `made` names the keys that the avatar did not come with, which are never just renamed."""
    key_for_term = {label.term: label.name for label in key_labels(avatar)}
    sources = _Sources(renamed={}, built={})
    for term, name in world.face.items():
        mix = mixes.get(term, ())
        own = key_for_term.get(term, "")
        is_available = bool(own) and own not in sources.renamed and own not in made
        is_whole_mix = {(bind.key, bind.weight) for bind in mix} == {(own, 1)}
        is_resting = term in RESTING and not mix
        if is_available and (is_whole_mix or is_resting):
            sources.renamed[own] = name
        elif mix or (term == "sil" and "aa" in mixes):  # a mouth that speaks gets an empty key for silence
            sources.built[name] = mix
    return sources


def _with_keys(avatar: Avatar, sources: _Sources, dropped: set[str], mouth_meshes: set[str]) -> Avatar:
    """With the world's keys built and named, and without the other keys in `dropped`.

    A built key goes on each mesh that it moves. An empty one goes on `mouth_meshes`.
    """
    # The world's names may still be taken, so the new keys are added under free ones and renamed with the rest.
    draft_names = distinct(list(sources.built), avatar.shape_key_names)
    meshes = []
    for mesh in avatar.meshes:
        keys = list(mesh.shape_keys)
        for draft_name, mix in zip(draft_names, sources.built.values(), strict=True):
            key = key_of(mesh, mix, draft_name)
            if len(key.vertices) or (not mix and mesh.name in mouth_meshes):
                keys.append(key)
        meshes.append(replace(mesh, shape_keys=tuple(keys)))

    new_names = sources.renamed | dict(zip(draft_names, sources.built, strict=True))
    others = [name for name in avatar.shape_key_names if name not in new_names and name not in dropped]
    new_names |= zip(others, distinct(others, new_names.values()), strict=True)
    # The labels are stated first, so that they follow their keys to the new names.
    labelled = replace(avatar.characteristics, face=key_labels(avatar))
    avatar = replace(avatar, meshes=tuple(meshes)).with_components(labelled)
    renaming = {(mesh.name, key.name): new_names.get(key.name) for mesh in meshes for key in mesh.shape_keys}
    return edits.rename_shape_keys(avatar, renaming)


def _with_labels(avatar: Avatar, key_for_term: dict[str, str]) -> Avatar:
    """With these keys stated under their terms, in place of any others."""
    labels = [Label("Visemes" if term in VISEMES else "Expressions", term, key) for term, key in key_for_term.items()]
    labels += [label for label in avatar.characteristics.face if label.term not in key_for_term]
    return avatar.with_components(replace(avatar.characteristics, face=tuple(labels)))


def _without_keys(avatar: Avatar, world: World, report: Report) -> Avatar:
    if not avatar.shape_key_names:
        return avatar
    report.warn(f"{world.title} has no shape keys, so {listed(avatar.shape_key_names)} stay as they are at rest.")
    resting = replace(avatar, meshes=tuple(mesh.moved_to(mesh.shaped()) for mesh in avatar.meshes))
    dropped = {(mesh.name, key.name): None for mesh in avatar.meshes for key in mesh.shape_keys}
    return edits.rename_shape_keys(resting, dropped)
