"""Give an avatar the face keys that a world asks for, from whatever it has."""

from dataclasses import replace

from ...core.names import distinct
from ...core.report import Report, listed
from ...humanoid.face.making import with_working_face
from ...humanoid.face.mixes import RESTING, key_of, mixes_of
from ...humanoid.labels import VISEMES, key_labels
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.characteristics import Label
from .definitions import World


def with_face_of(avatar: Avatar, world: World, report: Report) -> tuple[Avatar, dict[str, str]]:
    """Also rows for the report."""
    if not world.keeps_shape_keys:
        return _without_keys(avatar, world, report), {}
    if not world.face:
        return avatar, {}
    avatar, made = with_working_face(require_humanoid(avatar))
    mixes, labels = mixes_of(avatar), {label.term: label.name for label in key_labels(avatar)}
    renamed, built = dict[str, str](), {}
    for term, name in world.face.items():
        binds = {(bind.key, bind.weight) for bind in mixes.get(term, ())}
        own = labels.get(term, "")
        if own and own not in {*renamed, *made} and (binds == {(own, 1)} or (term in RESTING and not binds)):
            renamed[own] = name
        elif binds or (term == "sil" and "aa" in mixes):
            built[name] = mixes.get(term, ())
    idle = {
        key
        for key in world.face.values()
        if key not in renamed and all(b.key != key for m in mixes.values() for b in m)
    }
    speaking = {bind.mesh for bind in mixes.get("aa", ())}
    fresh = dict(zip(built, distinct(list(built), avatar.shape_key_names), strict=True))
    meshes = []
    for mesh in avatar.meshes:
        keys = [key_of(mesh, mix, fresh[name]) for name, mix in built.items()]
        keys = [
            k
            for k, mix in zip(keys, built.values(), strict=True)
            if len(k.vertices) or (not mix and mesh.name in speaking)
        ]
        meshes.append(replace(mesh, shape_keys=(*mesh.shape_keys, *keys)))
    renamed |= {draft: name for name, draft in fresh.items()}
    others = [key for key in avatar.shape_key_names if key not in renamed and key not in {*made, *idle}]
    names = renamed | dict(zip(others, distinct(others, renamed.values()), strict=True))
    avatar = replace(avatar, meshes=tuple(meshes)).with_components(
        replace(avatar.characteristics, face=key_labels(avatar))
    )
    avatar = edits.rename_shape_keys(
        avatar, {(m.name, k.name): names.get(k.name) for m in meshes for k in m.shape_keys}
    )
    found = {term: name for term, name in world.face.items() if name in renamed.values()}
    face = [Label("Visemes" if term in VISEMES else "Expressions", term, name) for term, name in found.items()]
    face += [label for label in avatar.characteristics.face if label.term not in found]
    lacking = [name for term, name in world.face.items() if term not in found]
    if lacking and not found.keys() - {"blink", "blinkLeft", "blinkRight", *RESTING}:
        report.warn(
            f'"{avatar.name}" has no mouth that Avaport can move, so it will be mute; give it a shape key "aa".'
        )
    return avatar.with_components(replace(avatar.characteristics, face=tuple(face))), {
        "Face keys named": ", ".join(name for name in found.values() if name not in built),
        "Face keys built": ", ".join(built),
        "Made from": ", ".join(dict.fromkeys(made.values())),
        "Face keys lacking": ", ".join(lacking),
    }


def _without_keys(avatar: Avatar, world: World, report: Report) -> Avatar:
    if not avatar.shape_key_names:
        return avatar
    report.warn(f"{world.title} has no shape keys, so {listed(avatar.shape_key_names)} stay as they are at rest.")
    resting = replace(avatar, meshes=tuple(replace(mesh, positions=mesh.shaped()) for mesh in avatar.meshes))
    return edits.rename_shape_keys(resting, {(m.name, key.name): None for m in avatar.meshes for key in m.shape_keys})
