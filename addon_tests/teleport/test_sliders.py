from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.humanoids import turn
from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.template.head import Head
from avatar_addon.model import edits
from avatar_addon.model.components.characteristics import Characteristics
from avatar_addon.teleport.look import features, personalising

SLIDERS = {"NoseWidth": 0.8, "ChinHeight": 0.25, "EyeSpacing": 0.75, "EyeOpening": 0.7, "LipWidth": 0.3}
SLIDERS |= {"EarAngle": 0.75, "BellySize": 0.75, "HandSize": 0.75, "KneeAngle": 0.3}
LOOK = SLIDERS | {"BodyFat": 0.8, "Masculinity": 0.9}


def fitted(template, **wanted):
    look = Characteristics(appearance={"Body": {name: str(value) for name, value in wanted.items()}})
    fitting = personalising.Fitting.begin(template, look)
    personalising.take_proportions(fitting)
    return personalising.finish(fitting), fitting


def mesh_of(avatar, name):
    return next(mesh for mesh in avatar.meshes if mesh.name == name)


@pytest.fixture(scope="module")
def template():
    """It lies on its back, in centimetres."""
    made = character(CharacterRecipe(hair="short"), {}, {}, side=16)
    return edits.transform(made, turn((1, 0, 0), 90), 100.0, np.zeros(3), metre=100)


@pytest.fixture(scope="module")
def teleported(template):
    return fitted(template, **LOOK, Age=70, FootSize=0.7, ChinCleft="deep")


def test_the_generator_s_sliders_are_measured_through_its_clothes():
    made = character(CharacterRecipe(gender=0.9, build=0.8, hair="none", sliders=SLIDERS), {}, {}, side=0)
    found = features.sliders_of(require_humanoid(made.with_components(Characteristics())))
    assert {name: found[name] for name in LOOK} == pytest.approx(LOOK, abs=0.12)
    assert "BreastSize" not in found  # it does nothing to a man


def test_what_is_taken_measures_so_and_is_not_merely_stated(teleported):
    result, fitting = teleported
    found = features.sliders_of(require_humanoid(result))
    wanted = LOOK | {"FootSize": 0.7}
    assert fitting.taken.keys() == wanted.keys()
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=0.1)
    assert list(fitting.unconfirmed) == ["Age"]
    assert list(fitting.refused) == ["ChinCleft"]
    stated = result.characteristics.appearance["Body"]
    assert stated["Age"] == "70"
    assert not stated.keys() & wanted.keys()


def test_eyeballs_stay_round_about_their_joints(template, teleported):
    def eye_of(avatar):
        humanoid = require_humanoid(avatar)
        eyes = mesh_of(avatar, "Eyes")
        arms = eyes.positions[eyes.skin.bones[:, 0] == humanoid.roles["leftEye"]] - humanoid.at("leftEye")
        return arms / length(arms).mean(), length(humanoid.at("leftEye") - humanoid.at("rightEye")) / avatar.metre

    old_arms, old_spacing = eye_of(template)
    new_arms, new_spacing = eye_of(teleported[0])
    assert new_arms == pytest.approx(old_arms, abs=1e-3)
    assert abs(new_spacing - old_spacing) > 0.001


def test_a_blink_still_hides_the_eyes(template, teleported):
    def seen_in_a_blink(avatar, value):
        humanoid = require_humanoid(avatar)
        meshes = tuple(replace(mesh, positions=mesh.shaped({"blink": value})) for mesh in avatar.meshes)
        head = Head(replace(humanoid, avatar=replace(avatar, meshes=meshes)))
        surface = head.surface(head.owners[head.triangles[:, 0]] == [mesh.name for mesh in meshes].index("Body"))
        offsets = np.mgrid[-8:8:33j, 0:1, -8:8:65j].reshape(3, -1).T * avatar.metre / 1000
        starts = humanoid.at("leftEye") @ humanoid.axes + offsets
        covered, _, _ = surface.cast(starts, np.tile([0, -0.05 * avatar.metre, 0], (len(starts), 1)))
        return 1 - len(np.unique(covered)) / len(starts)

    result, _ = teleported
    assert seen_in_a_blink(result, 0) > 0.1
    assert seen_in_a_blink(result, 1) <= seen_in_a_blink(template, 1) + 0.01


def test_a_figure_with_no_person_s_face_keeps_its_own(sample):
    result, fitting = fitted(sample, NoseWidth=0.9, EyeSize=0.1)
    assert list(fitting.refused) == ["NoseWidth", "EyeSize"]
    for old, new in zip(sample.meshes, result.meshes, strict=True):
        assert new.positions == pytest.approx(old.positions)


def test_a_head_s_size_does_not_depend_on_where_its_joint_lies(template):
    humanoid = require_humanoid(template)
    lifts = np.tile(np.eye(4), (len(template.skeleton), 1, 1))
    lifts[humanoid.roles["head"], :3, 3] = 0.04 * template.metre * humanoid.axes[:, 2]
    own_size = features.sliders_of(humanoid)["HeadSize"]
    result, fitting = fitted(edits.move_joints(template, lifts), HeadSize=own_size, HeadHeight=0.2)
    assert list(fitting.refused) == ["HeadHeight"]
    width = np.ptp(mesh_of(template, "Eyes").positions[:, 0]) / template.metre
    assert np.ptp(mesh_of(result, "Eyes").positions[:, 0]) == pytest.approx(width, rel=0.02)
