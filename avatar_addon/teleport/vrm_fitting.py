"""Make any humanoid what a VRM or a VRM animation must be. Its bones and keys keep their names."""

import re
from dataclasses import replace

import numpy as np

from ..core.names import distinct, free_name
from ..core.report import Report, listed
from ..geometry.arrays import unit
from ..humanoid.body import Body
from ..humanoid.completing import completed
from ..humanoid.face.expressions import expressions_of, gaze_of, idle_keys
from ..humanoid.face.making import with_working_face
from ..humanoid.recognition.recognise import require_humanoid
from ..humanoid.role_axes import aim_of
from ..humanoid.roles import PARENTS, SIDES, VRM_BONES, parent_among
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.conventions import Conventions
from ..model.components.expressions import Expressions
from ..model.components.vrm_origin import VrmOrigin
from ..model.material import Material, Toon
from .worlds import definitions
from .worlds.carrying import Carried, carry
from .worlds.checking import limb_faults

_LEVEL_ARM = np.cos(np.radians(30))
"""The least cosine between an arm and its direction in the T-pose."""
_LOWEST_HIPS_M = 0.2
_USUAL_HIPS_M = 0.95
_HIGHEST_HIPS_M = 3.0
_EXPECTED_PRESETS = {"aa", "blink"}
_PLAIN_COLOUR = (0.8, 0.8, 0.8)
_STOCK_NAME = re.compile(
    r"(armature|(meta)?rig|skeleton|root(node|joint)?|scene|object|mesh|model|node|avatar|character|body|hips|bip|"
    r"mixamorig|reference|sketchfab|gltf|created|[\W\d_])*",
    re.IGNORECASE,
)
"""What programs call a rig that nobody has named."""


def as_vrm(avatar: Avatar, version: int, report: Report) -> tuple[Avatar, float | None]:
    """It has no clips afterwards. Also what a new rest pose costs its skin, in millimetres; None if it needs none."""
    avatar = completed(edits.keep_clips(avatar, ()))
    error_mm = None
    has_required_bones = require_humanoid(avatar).roles.keys() >= set(VRM_BONES[version])
    rows = report.findings.setdefault("VRM", {})
    crooked = _crooked_limb(avatar)
    is_migrated = avatar.component(VrmOrigin).version not in {version, None}
    if not _stands_as_a_vrm(avatar) or (crooked and is_migrated):
        required = definitions.load("vrm-humanoid").required
        carried = _carried(avatar, required, "strict", report, keeps_other_bones=True)
        crooked = ""
        avatar = carried.avatar
        error_mm = carried.error_mm
        rows["Rest pose"] = "changed to VRM's T-pose"
    elif not has_required_bones:
        avatar = _carried(avatar, VRM_BONES[version], "own", report, keeps_other_bones=True).avatar
    if crooked:
        rows["Rest pose"] = f"kept, though {crooked} and clips will play so; teleport --to vrm-humanoid straightens it"
    if not avatar.has(VrmOrigin):
        # A plain conversion adds keys, but leaves the mesh as it is.
        face = with_working_face(require_humanoid(edits.with_resting_keys_applied(avatar)), may_cut=False)
        avatar = face.avatar
        made = face.sources
        avatar = avatar.with_components(expressions_of(avatar), gaze_of(require_humanoid(avatar)))
        if idle := idle_keys(avatar):
            report.warn(
                f"The shape keys {listed(idle)} move nothing, so they get no expression. "
                "Sculpt them, or remove them with --drop-keys."
            )
        if made:
            rows["Made from"] = ", ".join(dict.fromkeys(made.values()))
        if lacking := _EXPECTED_PRESETS - {each.name for each in avatar.component(Expressions).items}:
            rows["Presets lacking"] = ", ".join(sorted(lacking))
        if flat := [material.name for material in avatar.materials if _can_be_toon(material)]:
            materials = (_as_toon(each) if _can_be_toon(each) else each for each in avatar.materials)
            avatar = replace(avatar, materials=tuple(materials))
            rows["Made MToon"] = listed(flat)
    return _with_material_on_every_face(avatar), error_mm


def titled(avatar: Avatar, file_stem: str) -> Avatar:
    """Apps list avatars by their titles, so a stock name gives way to the file's. A title in its credits still wins."""
    return replace(avatar, name=file_stem) if _STOCK_NAME.fullmatch(avatar.name) else avatar


def _can_be_toon(material: Material) -> bool:
    """MToon ignores vertex colours."""
    has_vertex_colours = material.vertex_colour is not None or material.vertex_alpha is not None
    return material.unlit and not material.toon and not has_vertex_colours


def _as_toon(material: Material) -> Material:
    """With the same colours in light and in shade, and without what an unlit material does not show."""
    maps = {role: texture for role, texture in material.maps.items() if role in {"colour", "alpha"}}
    if "colour" in maps:
        maps["shade"] = maps["colour"]
    return replace(material, toon=Toon(shade=material.colour), emission=(0.0, 0.0, 0.0), maps=maps)


def as_vrm_animation(avatar: Avatar) -> Avatar:
    """Only the humanoid's bones are left. Players scale travel by the hips' height, so any unit does."""
    is_crooked_avatar = bool(avatar.meshes and _crooked_limb(avatar))
    if _stands_as_a_vrm(avatar) and not is_crooked_avatar:
        avatar = _carried(avatar, VRM_BONES[1], "own", Report(), keeps_other_bones=False).avatar
    else:
        # Many avatars have no upper chest, and three-vrm then drops its turn instead of passing it on.
        avatar = _carried(
            avatar, VRM_BONES[1], "strict", Report(), keeps_other_bones=False, without="upperChest"
        ).avatar
    hips = avatar.skeleton.names.index(avatar.roles["hips"])
    height = avatar.skeleton.heads[hips, 2]
    if _LOWEST_HIPS_M < height < _HIGHEST_HIPS_M or height <= 0:
        return avatar
    return edits.transform(avatar, np.eye(3), _USUAL_HIPS_M / height, np.zeros(3), metre=1)


def _crooked_limb(avatar: Avatar) -> str:
    """In words, the limb that rests too far from the T-pose; empty if none does."""
    return next((fault for _, fault in limb_faults(Body(require_humanoid(avatar)))), "")


def _stands_as_a_vrm(avatar: Avatar) -> bool:
    """One that came as a VRM does, unless it has been given another pose or hierarchy since."""
    humanoid = require_humanoid(avatar)
    if not avatar.has(VrmOrigin) or avatar.roles != humanoid.names:
        return False
    roles = humanoid.roles
    skeleton = avatar.skeleton
    for side in SIDES:
        arm = skeleton.heads[roles[side + "Hand"]] - skeleton.heads[roles[side + "UpperArm"]]
        if unit(arm) @ aim_of(side) <= _LEVEL_ARM:
            return False
    for role, bone in roles.items():
        above = parent_among(role, roles)
        if above and roles[above] not in skeleton.ancestors(bone):
            return False
    return True


def _carried(
    avatar: Avatar,
    required: tuple[str, ...],
    rest_pose: str,
    report: Report,
    *,
    keeps_other_bones: bool,
    without: str = "",
) -> Carried:
    """The avatar in a world that is VRM's, but has the avatar's own bone names and lacks the role `without`."""
    own_names = require_humanoid(avatar).names
    absent = [role for role in PARENTS if role not in own_names]
    names = own_names | dict(zip(absent, distinct(absent, avatar.skeleton.names), strict=True))
    world = replace(
        definitions.load("vrm-humanoid"),
        title="VRM",
        bones={role: name for role, name in names.items() if role != without},
        required=tuple(role for role in PARENTS if role in required),
        rest_pose=rest_pose,
        keeps_other_bones=keeps_other_bones,
        face={},
        files=avatar.component(Conventions),
    )
    only_warnings = Report(warnings=report.warnings)
    return carry(avatar, world, (), only_warnings)


def _with_material_on_every_face(avatar: Avatar) -> Avatar:
    """Some apps refuse a mesh without one."""
    if all((mesh.face_materials >= 0).all() for mesh in avatar.meshes):
        return avatar
    plain = Material(free_name("Plain", (each.name for each in avatar.materials)), _PLAIN_COLOUR)
    return edits.remap_materials(avatar, (*avatar.materials, plain), np.arange(len(avatar.materials) + 1))
