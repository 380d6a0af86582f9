from dataclasses import replace

import numpy as np
import pytest

from addon_tests.player.pages import run
from addon_tests.support.avatars import unpacked, worm
from avatar_addon.adapt import sketching
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4 import avatar_file, container
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.model.posing import pose, skinning_matrices


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    source, path = worm(sides=180, rings=180), tmp_path_factory.mktemp("sketch") / "heavy.mp4"
    mesh = source.meshes[0]
    rough = mesh.positions + np.random.default_rng(0).normal(0, 0.01, mesh.positions.shape)
    source = replace(source, meshes=(replace(mesh, positions=rough),))
    steps.run(deliver(source, Destination(path, Kind.AVATAR), Settings(), Report(), discard_scene=False))
    return path


def test_a_large_file_has_a_sketch_in_its_first_tenth_and_checks_it(heavy):
    data = heavy.read_bytes()
    sketch = container.read(data).items[4]
    assert len(sketch) == avatar_file.parts(data)["sketch"] and data.index(sketch) + len(sketch) < len(data) / 10
    with pytest.raises(AvaportError, match="checksum"):
        unpacked(data.replace(sketch, sketch[:-1] + bytes([sketch[-1] ^ 1])))


def test_the_sketch_moves_where_the_avatar_does(sample):
    sketch = sketching.sketch_of(sample, 300)
    assert 150 < len(sketch.meshes[0].positions) < 450 and len(np.unique(sketch.meshes[0].colours[""], axis=0)) > 5
    frames = sketch.clips[0].frames[-3:]
    own, true = (
        np.array([np.vstack([pose(mesh, at) for mesh in each.meshes]) for at in skinning_matrices(each.skeleton, clip)])
        for each, clip in (
            (sketch, sketch.clips[0].at(frames)),
            (sample, sample.clips[0].at(sample.clips[0].frames[0] + frames)),
        )
    )
    assert np.linalg.norm(own[:, :, None] - true[:, None], axis=3).min(axis=2).max() < 0.08


def test_the_loader_gives_the_sketch_first_and_moving(page, visit, heavy):
    visit(heavy)
    body = """const seen = [];
        for await (const { kind, avatar } of new AvaportLoader().stream("avatar.mp4"))
            seen.push([kind, avatar.animations.length]);
        return seen.slice(0, 3);"""
    assert run(page, body) == [["sketch", 1], ["standIn", 0], ["model", 0]]
