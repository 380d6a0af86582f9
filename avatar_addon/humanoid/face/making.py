"""Give a face the ARKit shapes that it lacks, and the visemes that follow from them. The artist's keys always win.

A shape that the avatar has under another name, or as one half of a key, is taken from there. The others come from the
fitted template, in the regions where the fit is sure. Offsets are (V, 3), in the body's axes.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.names import free_name
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.avatar import Avatar
from ...model.mesh import ShapeKey
from ..key_movement import moves
from ..labels import VISEMES, key_labels, key_stem
from ..mixes import Mix, arkit_shapes_of, key_of, mixes_of
from ..recognition.recognise import Humanoid
from ..template import base
from ..template.head import Head
from ..template.head_fit import SURE, HeadFit, fit_head
from ..template.markers import with_markers
from .eyes import eye_shapes
from .inside import with_inside
from .opening import with_room_to_move
from .parts import parts_of
from .transfer import transferred

_LEAST_OFFSET_MM = 0.02
_JAW_RADIANS = np.radians(14)
_SPEAKING_TERMS = {"aa", "PP", "blink"}
_EMOTIONS = ("happy", "sad", "angry", "surprised")
_REGIONS = {"brow": "brows", "cheek": "cheeks", "eye": "eyes", "nose": "nose"}
"""By how a shape's name begins. The others need the mouth."""
_FROM_OWN_KEYS = {
    "eyeBlinkLeft": ("blinkLeft", "blink"),
    "eyeBlinkRight": ("blinkRight", "blink"),
    "eyeLookUpLeft": ("lookUp",),
    "eyeLookUpRight": ("lookUp",),
    "eyeLookDownLeft": ("lookDown",),
    "eyeLookDownRight": ("lookDown",),
    "eyeLookOutLeft": ("lookLeft",),
    "eyeLookInRight": ("lookLeft",),
    "eyeLookInLeft": ("lookRight",),
    "eyeLookOutRight": ("lookRight",),
    "jawOpen": ("jawOpen",),
}
"""The terms whose keys show a shape, best first. An eye's shape takes only what is on its own side."""
_FROM_TEMPLATE = "the fitted template"


@dataclass
class MadeFace:
    avatar: Avatar
    sources: dict[str, str] = field(default_factory=dict)
    """Each key that was made, with what it was made from."""
    unsure: list[str] = field(default_factory=list)
    """The regions that were left alone."""
    edits: list[str] = field(default_factory=list)
    """What was done to the mesh itself."""
    confidence: dict[str, float] = field(default_factory=dict)
    """The fit's, by region."""


def with_full_face(humanoid: Humanoid, markers: Mapping[str, Array] | None = None) -> MadeFace:
    """All of ARKit's shapes and all visemes. `markers` are landmarks that were placed by hand, in the world."""
    made = _with_shapes(humanoid, base.face_shape_names(), markers or {}, may_cut=True)
    avatar = made.avatar
    mixes = mixes_of(avatar)
    moving = _moving_keys(avatar)
    own_terms = {label.term for label in key_labels(avatar) if label.name in moving}
    for term in VISEMES:
        if term in mixes and term not in own_terms:
            offsets = [key_of(mesh, mixes[term], "").dense(len(mesh.positions)) for mesh in avatar.meshes]
            _add_key(made, f"viseme_{term}", offsets, "its other shapes")
    if "aa" in mixes and all(label.term != "sil" for label in key_labels(avatar)):
        _add_silence(made, {bind.mesh for bind in mixes["aa"]})
    return made


def with_working_face(humanoid: Humanoid, *, may_cut: bool = True) -> MadeFace:
    """Only what it lacks to speak and to blink, and then also to show feelings. `may_cut` lets the mesh be changed."""
    mixes = mixes_of(humanoid.avatar)
    if mixes.keys() >= _SPEAKING_TERMS:
        return MadeFace(humanoid.avatar)
    stems = {stem for term in (*VISEMES, *_EMOTIONS) if term not in mixes for stem in arkit_shapes_of(term)}
    if "blink" not in mixes:
        stems.add("eyeblink")
    return with_shapes_for(humanoid, stems, may_cut=may_cut)


def with_shapes_for(humanoid: Humanoid, stems: Collection[str], *, may_cut: bool) -> MadeFace:
    """With those of ARKit's shapes that it lacks, and whose stems begin with one of these."""
    names = [name for name in base.face_shape_names() if key_stem(name).startswith(tuple(stems))]
    return _with_shapes(humanoid, names, {}, may_cut=may_cut)


def _moving_keys(avatar: Avatar) -> set[str]:
    return {key.name for mesh in avatar.meshes for key in mesh.shape_keys if moves(avatar, key)}


def _with_shapes(humanoid: Humanoid, wanted: list[str], markers: Mapping[str, Array], *, may_cut: bool) -> MadeFace:
    avatar = humanoid.avatar
    made = MadeFace(avatar)
    own_stems = set(map(key_stem, _moving_keys(avatar)))
    lacking = [name for name in wanted if key_stem(name) not in own_stems]
    if not lacking or not avatar.triangle_count:
        return made
    fit = with_markers(humanoid, markers) if markers else fit_head(humanoid)
    mixes = mixes_of(avatar)
    if fit and fit.landmarks.lips.kind != "slit" and "aa" in mixes:  # the artist has another way to open it
        mixes.setdefault("jawOpen", mixes["aa"])
    own = {name: mix for name in lacking if (mix := _own_mix(name, mixes))}
    fitted = [name for name in lacking if name not in own and fit and fit.confidence[_region_of(name)] >= SURE]
    made.unsure = list(dict.fromkeys(_region_of(name) for name in lacking if name not in own and name not in fitted))
    if fit:
        made.confidence = fit.confidence
    if fit and fitted and may_cut:
        fit = _prepared(fit, fitted, made)

    head = fit.head if fit else Head(humanoid)
    shapes = {name: (_half_of(head, name, mix), "its own keys") for name, mix in own.items()}
    if fit and fitted:
        shapes |= {name: (offsets, _FROM_TEMPLATE) for name, offsets in _fitted_shapes(fit, fitted).items()}
    if "jawOpen" in lacking and "jawOpen" not in shapes and "jaw" in humanoid.roles:
        shapes["jawOpen"] = _turned_jaw(head), "the jaw bone"
    for name in lacking:
        if name in shapes:
            offsets, source = shapes[name]
            _add_key(made, name, head.by_mesh(offsets @ humanoid.axes.T), source)
    return made


def _region_of(name: str) -> str:
    return next((region for start, region in _REGIONS.items() if name.startswith(start)), "mouth")


def _own_mix(name: str, mixes: dict[str, Mix]) -> Mix:
    return next((mixes[term] for term in _FROM_OWN_KEYS.get(name, ()) if term in mixes), ())


def _half_of(head: Head, name: str, mix: Mix) -> Array:
    """What the mix does; for a shape with a side, only on that side."""
    sign = name.endswith("Left") - name.endswith("Right")
    return head.offsets_of(mix) * (sign * (head.points[:, :1] - head.joint[0]) >= 0)


def _prepared(fit: HeadFit, names: Collection[str], made: MadeFace) -> HeadFit:
    """The same fit on a mesh that has what these shapes need."""
    marks = fit.landmarks
    needs_lids = "eyeBlinkLeft" in names and not marks.eyes[0].vertices.any()
    opens = "jawOpen" in names and marks.lips.kind != "piece"
    needs_slit = opens and marks.lips.kind == "closed"
    if needs_lids or needs_slit:
        fit = fit.on(with_room_to_move(fit, eyes=needs_lids, mouth=needs_slit))
    if needs_lids:
        made.edits.append("edges along the lids")
    if needs_slit:
        fit = replace(fit, landmarks=replace(fit.landmarks, lips=replace(marks.lips, kind="slit")))
        made.edits.append("a slit between the lips")
    if opens and (filled := with_inside(fit)):
        fit = fit.on(filled)
        made.edits.append("an inside for the mouth")
    made.avatar = fit.head.humanoid.avatar
    return fit


def _fitted_shapes(fit: HeadFit, names: list[str]) -> dict[str, Array]:
    parts = parts_of(fit)
    others = [name for name in names if _region_of(name) != "eyes"]
    shapes = transferred(fit, parts, others) if others else {}
    if len(others) < len(names):
        shapes |= eye_shapes(fit, parts)
    return {name: shapes[name] for name in names}


def _turned_jaw(head: Head) -> Array:
    humanoid = head.humanoid
    hinge = humanoid.avatar.skeleton.heads[humanoid.roles["jaw"]] @ humanoid.axes
    turn = rotations.to_matrix(rotations.from_vector(np.array([_JAW_RADIANS, 0, 0])))
    return (head.points - hinge) @ (turn - np.eye(3)).T * head.share_on("jaw")[:, None]


def _add_key(made: MadeFace, wanted: str, by_mesh: list[Array], source: str) -> None:
    """It goes on the meshes that it moves. It replaces an empty key of its name, and avoids the name of another."""
    avatar = made.avatar
    is_taken = any(key.name == wanted and key.offsets.any() for mesh in avatar.meshes for key in mesh.shape_keys)
    name = free_name(wanted, avatar.shape_key_names) if is_taken else wanted
    meshes = []
    for mesh, offsets in zip(avatar.meshes, by_mesh, strict=True):
        is_visible = length(offsets)[:, None] > _LEAST_OFFSET_MM * avatar.mm
        key = ShapeKey.of(name, np.where(is_visible, offsets, 0.0))
        keys = mesh.shape_keys
        if len(key.vertices):
            keys = (*(other for other in keys if other.name != name), key)
            made.sources[name] = source
        meshes.append(replace(mesh, shape_keys=keys))
    made.avatar = replace(avatar, meshes=tuple(meshes))


def _add_silence(made: MadeFace, mouth_meshes: set[str]) -> None:
    """Programs that ask for the visemes by name ask for this one too, though it moves nothing."""
    key = ShapeKey.of("viseme_sil", np.zeros((0, 3)))
    meshes = made.avatar.meshes
    meshes = tuple(
        replace(each, shape_keys=(*each.shape_keys, key)) if each.name in mouth_meshes else each for each in meshes
    )
    made.avatar = replace(made.avatar, meshes=meshes)
    made.sources[key.name] = "its other shapes"
