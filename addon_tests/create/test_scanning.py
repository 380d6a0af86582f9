import sys
from importlib.util import find_spec
from itertools import islice

import numpy as np
import pytest

from addon_tests.support import scans
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.jobs.inputs.scans import avatar_from_scans

pytestmark = [
    pytest.mark.applies_if(sys.platform != "win32", reason="the environment for Windows has no scan extra"),
    pytest.mark.skipif(not find_spec("open3d"), reason="Open3D is not installed"),
]


@pytest.mark.parametrize("layout", ["open3d", "tum", "clouds"])
def test_each_layout_gives_the_person_upright_and_without_the_room(person, tmp_path, layout):
    from avatar_addon.create.scanning import cutting_out, layouts

    folder = scans.save(scans.frames_of(scans.standing(person), 1, room=layout != "clouds"), tmp_path, layout)
    (read,) = layouts.readers_in(folder).values()
    calm, _ = cutting_out.person_in(read())
    assert np.ptp(calm.points, axis=0)[[0, 2]] == pytest.approx(
        np.ptp(scans.standing(person).bounds, axis=0)[[0, 2]], abs=0.08
    )
    assert np.abs(calm.points[calm.points[:, 2] > 1.55, 0]).max() < 0.18


def test_the_same_views_get_the_same_link_in_the_pose_graph(person, tmp_path):
    from avatar_addon.create.scanning import aligning, cutting_out, layouts

    folder = scans.save(islice(scans.frames_of(scans.standing(person), room=False), 2), tmp_path)
    views = [cutting_out.person_in(read())[0] for read in layouts.readers_in(folder).values()]
    first, second = aligning.poses_of(views, steps.unwatched).values()
    pair = [aligning._IndexedView(view) for view in views]
    weights = [aligning._graph_edge(*pair, np.linalg.inv(second) @ first)[1] for _ in range(40)]
    assert weights[0].max() > 100
    assert len({each.tobytes() for each in weights}) == 1


def test_an_empty_folder_is_told_what_it_needs(tmp_path):
    with pytest.raises(AvaportError, match='a "depth" and a "color" folder'):
        steps.run(avatar_from_scans(tmp_path, Report()))


@pytest.mark.slow
def test_shuffled_views_become_a_closed_rigged_body_and_a_stranger_is_named(person, sample, tmp_path):
    truth, report = scans.standing(person), Report()
    frames = list(scans.frames_of(truth))
    frames = [frames[index] for index in np.random.default_rng(0).permutation(16)] + list(
        scans.frames_of(scans.standing(sample, 1.2), 1)
    )
    result = steps.run(avatar_from_scans(scans.save(frames, tmp_path, "tum"), report))
    assert report.warnings == ['These views could not be aligned, and are left out: "16.png".']
    assert scans.distance_mm(result, truth) < 10
    (mesh,) = result.meshes
    edges = np.column_stack([mesh.corners, mesh.corners[mesh.polygons.following]])
    uses = np.unique(np.sort(edges), axis=0, return_counts=True)[1]
    assert 23_000 < mesh.triangle_count < 24_200
    assert recognise(result)
    assert set(uses) == {2}
