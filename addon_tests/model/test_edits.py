from dataclasses import dataclass, replace

import numpy as np
import pytest

from addon_tests.support.avatars import chain, everything, worm
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry import rotations
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.jobs.pipeline import registry
from avatar_addon.jobs.pipeline.adapting import adapt
from avatar_addon.model import edits
from avatar_addon.model.components.characteristics import Characteristics, Label
from avatar_addon.model.components.component import Component
from avatar_addon.teleport.worlds import carrying, definitions


@dataclass(frozen=True)
class Pinned(Component):
    """A component that no step knows of."""

    title = "pins"
    bones: tuple[str, ...] = ()
    keys: tuple[tuple[str, str], ...] = ()
    materials: tuple[str, ...] = ()
    point: tuple[float, ...] = ()

    def follow_bones(self, edit):
        return replace(self, bones=tuple({**edit.kept, **edit.merged}[name] for name in self.bones))

    def follow_meshes(self, edit):
        return replace(self, keys=tuple(edit.keys[key] for key in self.keys if key in edit.keys))

    def follow_materials(self, edit):
        return replace(self, materials=tuple(new for name in self.materials for new in edit.successors[name]))

    def follow_move(self, move):
        return replace(self, point=tuple(rotations.transform(move.bones[self.bones[0]], np.array(self.point))))


def test_bones_in_any_order_are_arranged_with_parents_first():
    draft = replace(chain(5), parents=np.array([3, 0, -1, 2, 2]))
    arranged = edits.arrange_bones(draft, np.array([False, True, True, True, True]))
    assert arranged.skeleton.names == ("Bone2", "Bone3", "Bone1", "Bone4")
    assert arranged.skeleton.parents.tolist() == [-1, 0, 1, 0] and arranged.replacements.tolist() == [1, 2, 0, 1, 3]


def test_a_component_follows_adapting_by_itself():
    source = everything().with_components(Pinned(("Bone5",), (("Tube", "Left"),), ("Glass",)))
    source = replace(source, meshes=(replace(source.meshes[2], name="Cut"), source.meshes[0]))
    result = steps.run(adapt(source, Settings(bones=1, join=True, materials=1), Report()))
    assert result.component(Pinned) == Pinned(("root",), (("Tube", "Left"),), ("Atlas",))


def test_a_component_follows_teleporting_by_itself(sample):
    hand = recognise(sample).roles["leftHand"]
    key = next((mesh.name, key.name) for mesh in sample.meshes for key in mesh.shape_keys if key.name == "aa")
    source = sample.with_components(
        Pinned((sample.skeleton.names[hand],), (key,), (), tuple(sample.skeleton.heads[hand]))
    )
    world = replace(definitions.load("vrchat"), arm_degrees=40.0, facing=(1, 0, 0))
    carried = carrying.carry(source, world, (), Report())
    result, names = carried.avatar, carried.new_names
    pinned = result.component(Pinned)
    assert pinned.bones == (names[sample.skeleton.names[hand]],) and pinned.keys == ((key[0], "vrc.v_aa"),)
    assert pinned.point == pytest.approx(result.skeleton.heads[result.skeleton.names.index(pinned.bones[0])])
    assert pinned.point[1] > 0.3


def test_a_dropped_key_takes_its_tracks_and_labels_along():
    source = worm().with_components(Characteristics(face=(Label("Expressions", "happy", "Swell"),)))
    renamed = edits.rename_shape_keys(source, {("Tube", "Swell"): "Puff"})
    assert (renamed.clips[0].shapes[0].key, renamed.characteristics.face[0].name) == ("Puff", "Puff")
    dropped = edits.rename_shape_keys(source, {("Tube", "Swell"): None})
    assert (dropped.shape_key_names, dropped.clips[0].shapes, dropped.components) == ([], (), ())


def test_a_format_that_does_not_list_a_component_warns_of_it():
    for ending, warnings in ((".fbx", ["FBX cannot hold the avatar's pins."]), (".blend", [])):
        registry.WRITTEN[ending].warn_of_losses(worm().with_components(Pinned(("Bone0",))), report := Report())
        assert report.warnings == warnings
