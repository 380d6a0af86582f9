"""The writers of glTF, VRM and VRM animation as steps of a job. They need Blender only to repaint an image."""

from dataclasses import replace

import numpy as np

from ...animation import acting
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.report import Change, Report, listed
from ...core.steps import Steps, offload
from ...formats.gltf import fitting, writing
from ...formats.second_life.fitting import without_turned_volumes
from ...formats.vrm import animation, licence, new_writing, old_writing
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions
from ...model.components.credits import Credits
from ...model.components.springs import Springs
from ...model.components.unity_settings import UnitySettings
from ...model.components.vrm_origin import VrmOrigin
from ...model.separation import separation_mm
from ...teleport import vrm_fitting
from ..steps.adapting.limit_influences import LimitInfluences
from ..steps.making.add_springs import AddSprings
from ..steps.making.become_vrm import BecomeVrm
from ..steps.runner import run_steps
from .gltf_files import write_gltf
from .gltf_readers import reader_name
from .writers import Delivery, needed_keys

_LEAST_USUAL_HEIGHT_METRES = 0.3
_MOST_USUAL_HEIGHT_METRES = 3.0
_VRM_INFLUENCES = 4
_REPAINTINGS = {"materials", "baked_maps"}
"""The kinds of change that give new UVs."""


def write_glb(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    if avatar.component(Conventions).second_life_skin:
        before = avatar
        avatar, volumes = without_turned_volumes(before)
        if volumes:
            avatar = replace(avatar, error_mm=before.error_mm + separation_mm(before, avatar))
            to.report.warn(
                f"Second Life misreads {listed(volumes)} in a .glb, so their bones carry their skin. "
                "For a mesh that follows those shape sliders, write a .dae."
            )
    return (yield from write_gltf(avatar, to, fitting.fit, writing.encode, for_vrm=False))


def vrm_version(avatar: Avatar, settings: Settings) -> int:
    if settings.vrm_version != "auto":
        return int(settings.vrm_version)
    stated = avatar.component(VrmOrigin).version
    if stated is not None:
        return stated
    return 0 if licence.are_old(avatar.credits) else 1


def prepare_vrm(avatar: Avatar, settings: Settings, report: Report) -> Steps[Avatar]:
    if settings.textures == "webp" and reader_name(avatar, settings) == "any":
        raise SettingsError("VRM apps do not read WebP; choose other --textures, or --reader web for three-vrm.")
    version = vrm_version(avatar, settings)
    terms = licence.with_given(avatar.credits, settings.author, settings.licence)
    if not licence.has_author(terms):
        report.warn('A VRM must name its author, so "Unknown" was written; give Author (--author).')
    if avatar.clips:
        names = listed(clip.name for clip in avatar.clips)
        report.warn(f"A VRM holds no clips, so it is without {names}; write each as a .vrma.")
    report.findings["VRM"] = {"Version": "1.0" if version else "0.x"}
    avatar = yield from run_steps(avatar, report, BecomeVrm(version))
    if not avatar.component(Springs).chains:
        avatar = yield from run_steps(avatar, report, AddSprings(is_asked_for=False))
    if avatar.has(VrmOrigin):
        origin = VrmOrigin(1 if version else 0)
    else:
        origin = VrmOrigin()
        _warn_of_unusual_height(avatar, report)
    return avatar.with_components(Credits(terms), origin)


def _warn_of_unusual_height(avatar: Avatar, report: Report) -> None:
    height = np.ptp(avatar.bounds[:, 2])
    if not _LEAST_USUAL_HEIGHT_METRES < height < _MOST_USUAL_HEIGHT_METRES:
        report.warn(
            f'"{avatar.name}" will be {height:.2g} m tall in VRM apps; scale it in Blender if it is not meant to be.'
        )


def write_vrm(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    version = vrm_version(avatar, to.settings)
    avatar = vrm_fitting.titled(avatar, to.path.stem)
    avatar = yield from run_steps(avatar, to.report, LimitInfluences(_VRM_INFLUENCES))
    avatar = _with_usable_shadow_maps(avatar, version, to.report)
    lost = [] if version else old_writing.losses(avatar)
    if lost:
        to.report.warn(
            f"VRM 0.x cannot hold these parts of the avatar: {'; '.join(lost)}. VRM 1.0 can (--vrm-version 1)."
        )
    if not licence.are_a_vrms(avatar.credits):
        meta = licence.new_meta(avatar.credits, avatar.name)
        avatar = avatar.with_components(Credits(licence.terms_of(meta)))
    encode = new_writing.encode if version else old_writing.encode
    return (yield from write_gltf(avatar, to, fitting.fit_still, encode, for_vrm=True))


def _with_usable_shadow_maps(avatar: Avatar, version: int, report: Report) -> Avatar:
    """They lie on the UVs that the avatar came with."""
    settings = avatar.component(UnitySettings)
    mapped = [name for name, each in settings.materials.items() if each.maps]
    is_repainted = any(change.kind in _REPAINTINGS for change in avatar.changes)
    if not mapped or not (version or is_repainted):
        return avatar
    cause = "VRM 1.0 has none" if version else "the materials were repainted"
    report.warn(f"The receive-shadow and shading-grade maps of {listed(mapped)} are left out, since {cause}.")
    return avatar.with_components(settings.without_maps())


def write_vrma(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    if not avatar.clips:
        raise AvaportError(
            f'"{avatar.name}" has no clips, and "{to.path.name}" can hold nothing else; choose another type.'
        )
    avatar = completed(avatar)
    humanoid = require_humanoid(avatar)
    act = acting.with_looks_as_gaze(acting.act_of(avatar.clips[0], humanoid), humanoid)
    without_face = avatar.with_clips(replace(avatar.clips[0], shapes=()))  # the act has that
    posed = yield from offload("Posing", lambda _: vrm_fitting.as_vrm_animation(without_face))
    motion = new_writing.with_unturned_bones(replace(posed, meshes=(), materials=(), images=()))
    (keys,) = yield from needed_keys(motion, to.settings, to.report)
    to.outputs.write(to.path, animation.encode(motion, keys, act))
    normalised = Change("rest_pose", len(avatar.skeleton), len(motion.skeleton), is_intended=True)
    return replace(motion, changes=(*motion.changes, normalised))
