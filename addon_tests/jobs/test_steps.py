"""What holds for every step, on an avatar that has every component."""

import pkgutil
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

from addon_tests.support.avatars import packed, picture, unpacked
from addon_tests.support.builds import solid, walking
from avatar_addon.adapt.materials import baking
from avatar_addon.animation import mix_plan
from avatar_addon.animation.speech import script
from avatar_addon.animation.speech.utterance import Utterance
from avatar_addon.core import steps
from avatar_addon.core.report import Change, Report
from avatar_addon.formats.vrm.licence import LICENCE_URL
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs import steps as step_package
from avatar_addon.jobs.steps.runner import run_steps
from avatar_addon.jobs.steps.step import Step
from avatar_addon.model import components, edits
from avatar_addon.model.components.acting import Act, Acting, Curve
from avatar_addon.model.components.characteristics import Characteristics, Label
from avatar_addon.model.components.component import Component
from avatar_addon.model.components.constraints import Constraint, Constraints
from avatar_addon.model.components.conventions import Conventions
from avatar_addon.model.components.credits import THIRD_PARTIES, Credits
from avatar_addon.model.components.expressions import Expression, Expressions, KeyBind
from avatar_addon.model.components.first_keys import FirstKeys
from avatar_addon.model.components.first_person import FirstPerson
from avatar_addon.model.components.gaze import Gaze
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.components.inheritance import Inheritance, Inherits
from avatar_addon.model.components.root_unit import RootUnit
from avatar_addon.model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from avatar_addon.model.components.stance import BonePose, Stance
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.components.unity_settings import UnitySettings
from avatar_addon.model.components.vrm_origin import VrmOrigin
from avatar_addon.model.material import Material
from avatar_addon.model.mesh import Skin
from avatar_addon.teleport.worlds import definitions

BARRED = {"name": "Figure", "authors": "Jo", "licenseUrl": LICENCE_URL, "modification": "prohibited"}
EARLIER = Change("frames", 9, 8, 0.5)


def subclasses_in(package, base):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
    return {each.__name__: each for each in base.__subclasses__() if each.__module__.startswith(package.__name__)}


STEPS = subclasses_in(step_package, Step)
COMPONENTS = set(subclasses_in(components, Component).values())


def with_more_bones(avatar, parent, *names):
    """A chain that hangs behind `parent`."""
    old = avatar.skeleton
    top = old.names.index(parent)
    rest = np.repeat(old.rest[top : top + 1], len(names), axis=0)
    rest[:, :3, 3] += np.outer(1 + np.arange(len(names)), (0, 0.05, -0.05))
    parents = np.array([*old.parents, top, *range(len(old), len(old) + len(names) - 1)])
    skeleton = replace(
        old,
        names=(*old.names, *names),
        parents=parents,
        rest=np.concatenate([old.rest, rest]),
        lengths=np.array([*old.lengths, *[0.05] * len(names)]),
    )
    sources = np.array([*range(len(old)), *[-1] * len(names)])
    return replace(avatar, skeleton=skeleton, clips=tuple(clip.of_bones(sources) for clip in avatar.clips))


@pytest.fixture(scope="module")
def complete(sample):
    roles = require_humanoid(sample).names
    avatar = with_more_bones(sample.with_clips(*sample.clips[:2]), roles["head"], "Hair", "HairEnd", "Roller", "Spare")
    no_blink = {(mesh.name, key.name): None for mesh in avatar.meshes for key in mesh.shape_keys if "link" in key.name}
    avatar = edits.rename_shape_keys(avatar, no_blink)
    face = next(mesh for mesh in avatar.meshes if "aa" in (key.name for key in mesh.shape_keys))
    head = tuple(avatar.skeleton.heads[avatar.skeleton.names.index(roles["head"])].tolist())
    clip = avatar.clips[0].name
    result = replace(
        avatar, meshes=tuple(mesh.triangulated() for mesh in avatar.meshes), changes=(EARLIER,)
    ).with_components(
        Acting({clip: Act({"aa": Curve((0.0, 1.0), (0.0, 1.0))})}),
        Characteristics(name="Jo", clips=(Label("Dance", "Salsa", clip),)),
        Constraints((Constraint("Roller", roles["neck"], "roll", (0.0, 1.0, 0.0)),)),
        Conventions(unity_maps=True),
        Credits(BARRED),
        Expressions((Expression("aa", (KeyBind(face.name, "aa"),)),)),
        FirstPerson({face.name: "thirdPersonOnly"}),
        Gaze(roles["head"], head),
        HumanoidMap(roles),
        RootUnit(0.01),
        Springs(
            (Chain("Hair", (Joint("Hair"),), "HairEnd", groups=(0,)),),
            (Collider(roles["head"], "sphere", head, head, 0.1),),
            (ColliderGroup("Head", (0,)),),
        ),
        Inheritance({roles["head"]: Inherits(rotation=False)}),
        Stance({roles["hips"]: BonePose((0.0, 0.01, 0.0))}),
        FirstKeys({clip: 1 / 30}),
        Thumbnail(picture()),
        UnitySettings(humanoid={"armStretch": 0.1}),
        VrmOrigin(1),
    )
    assert {type(each) for each in result.components} == COMPONENTS
    return result


def with_skinned_tail(avatar):
    avatar = with_more_bones(avatar, avatar.roles["hips"], "Tail1", "Tail2")
    first, *others = avatar.meshes
    is_tail = (np.arange(len(first.positions)) == first.positions[:, 2].argmin())[:, None]
    skin = Skin.from_rows(np.where(is_tail, len(avatar.skeleton) - 1, first.skin.bones), first.skin.weights)
    return replace(avatar, meshes=(replace(first, skin=skin), *others))


def with_blush(avatar):
    """A faint copy of the first mesh's largest face, in that face."""
    first = avatar.meshes[0]
    largest = np.linalg.norm(first.polygons.face_normals(first.positions), axis=1).argmax()
    face = first.with_faces(np.array([largest])).without_loose_vertices()
    blush = replace(face, name="Blush", slots=(len(avatar.materials),) * len(face.slots))
    material = Material("Blush", alpha=0.3, alpha_mode="blend")
    return replace(avatar, meshes=(*avatar.meshes, blush), materials=(*avatar.materials, material))


def by_another(avatar, name):
    return replace(avatar, name=name, components=(Credits({"copyright": "Kim"}),))


def garment_from(avatar):
    """Its largest mesh, a little wider."""
    mesh = max(avatar.meshes, key=lambda each: each.triangle_count)
    cloth = replace(mesh, name="Cloth", positions=mesh.positions * (1.02, 1.02, 1), shape_keys=())
    return by_another(replace(avatar, meshes=(cloth,), clips=()), "Given")


def options_for(name, avatar):
    """Such that the step has something to do."""
    motion = by_another(walking(solid()[0]), "Given")
    match name:
        case "BakeMaps":
            return avatar, baking.plan_for(avatar, merges=False), 64
        case "Dress":
            return garment_from(avatar), True
        case "EnterWorld":
            return definitions.load("vrchat"), ()
        case "Mix":
            return mix_plan.parse(avatar, ["a.bvh"], [], [], [], None), {"a.bvh": motion}
        case "Retarget":
            return ((motion,),)
        case "Speak":
            return Utterance(np.sin(np.arange(8000) / 5), 8000), script.parse("")
    return {
        "AddBacks": (np.arange(3),),
        "BecomeVrm": (1,),
        "ChooseClips": ((avatar.clips[0].name,),),
        "CutOut": (7500,),
        "DropKeys": (("oh",),),
        "FreezeKeys": ({"oh": 0.5},),
        "LimitInfluences": (1,),
        "MergeMaterials": (1, 64),
        "NameClip": ("Go",),
        "ReduceBones": (len(avatar.skeleton) - 1, ("Roller",)),
        "ReduceFrames": (5,),
        "Resample": (10,),
        "ShrinkTextures": (16,),
        "Simplify": (avatar.triangle_count * 9 // 10,),
        "TakeLook": (Characteristics(appearance={"Body": {"BodyHeight": "1.6"}}), "look"),
        "Trim": (0.1, 0.5),
    }.get(name, ())


def names_in(avatar):
    """Each name that a component refers to, with those that there are of its kind."""
    bones = avatar.skeleton.names
    springs = avatar.component(Springs)
    yield from ((joint.bone, bones) for chain in springs.chains for joint in chain.joints)
    yield from ((collider.bone, bones) for collider in springs.colliders if collider.bone)
    yield from ((bone, bones) for each in avatar.component(Constraints).items for bone in (each.bone, each.source))
    yield from ((bone, bones) for bone in (*avatar.roles.values(), avatar.component(Gaze).head) if bone)
    keys = [(mesh.name, key.name) for mesh in avatar.meshes for key in mesh.shape_keys]
    yield from (((bind.mesh, bind.key), keys) for each in avatar.component(Expressions).items for bind in each.keys)
    yield from ((name, [mesh.name for mesh in avatar.meshes]) for name in avatar.component(FirstPerson).meshes)
    clips = [clip.name for clip in avatar.clips]
    yield from ((name, clips) for name in avatar.component(Acting).clips)
    yield from ((label.name, clips) for label in avatar.characteristics.clips)


MEANT_TO_GO = {
    "Rig": {Acting, Constraints, Springs, Inheritance, RootUnit, Gaze, Stance, FirstKeys},
    "DropTextures": {Thumbnail},
    "BecomeVrm": {Acting, Stance, FirstKeys},
    "BakeSprings": {Springs},
    "Loop": {FirstKeys},
    "Trim": {FirstKeys},
}


@pytest.mark.parametrize("name", STEPS)
def test_all_survives_the_licence_is_heeded_and_the_change_is_recorded(complete, name):
    source = edits.keep_clips(complete, complete.clips[:1]) if name == "NameClip" else complete
    if name == "BecomeVrm":  # with its roles stated, it is one already
        source = source.with_components(HumanoidMap())
    if name == "AddSprings":
        source = with_skinned_tail(source)
    if name in {"CutOut", "PaintDecals"}:
        source = with_blush(source)
    step = STEPS[name](*options_for(name, source))
    report = Report()
    shown = []
    result = steps.run(run_steps(source, report, step), shown.append)

    lost = COMPONENTS - {type(each) for each in result.components}
    assert lost <= MEANT_TO_GO.get(name, set())
    assert [missing for missing, present in names_in(result) if missing not in present] == []
    assert BARRED.items() <= result.credits.items()
    assert ("Given (copyright: Kim)" in result.credits.get(THIRD_PARTIES, "")) == bool(step.contributors)

    looks_differ = (result.meshes, result.images, result.skeleton) != (source.meshes, source.images, source.skeleton)
    assert (looks_differ or name == "AddSprings") == any(
        "modification: prohibited" in warning for warning in report.warnings
    )
    earlier, own = result.changes
    assert earlier == EARLIER and own.kind
    assert shown[0].label == step.label


def test_every_component_and_change_is_stored(complete):
    source = replace(complete, changes=(EARLIER, Change("rig", 0, 9, is_intended=True)))
    stored = unpacked(packed(source))
    assert COMPONENTS - {type(each) for each in stored.components} == {Characteristics}  # the sidecar's
    assert stored.changes == source.changes


def test_a_garment_brings_its_springs_and_its_licence_counts(complete):
    wearer = complete.with_components(Credits())
    garment = garment_from(complete).with_components(complete.component(Springs), Credits(BARRED))
    (cloth,) = garment.meshes
    hair = complete.skeleton.names.index("Hair")
    swings = (cloth.positions[:, 2] > np.percentile(cloth.positions[:, 2], 95))[:, None]
    skin = Skin.from_rows(np.where(swings, hair, cloth.skin.bones), cloth.skin.weights)
    report = Report()
    step = STEPS["Dress"](replace(garment, meshes=(replace(cloth, skin=skin),)), is_chosen=True)
    result = steps.run(run_steps(wearer, report, step))

    own, brought = result.component(Springs).chains
    bone = result.skeleton.names.index(brought.joints[0].bone)
    assert own.joints[0].bone == "Hair" != brought.joints[0].bone
    assert result.skeleton.names[result.skeleton.parents[bone]] == complete.roles["head"]
    assert result.meshes[-1].skin.share_on((bone,)) == pytest.approx(1.0 * swings[:, 0], abs=1e-6)
    assert report.warnings[-1].startswith('"Given" was changed, and its licence says')
    assert "authors: Jo" in result.credits[THIRD_PARTIES]
