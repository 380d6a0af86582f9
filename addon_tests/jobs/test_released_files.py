"""What release 2b5ee85 stored, as it wrote it on Linux. Its batch ran with `--lods 2 --tolerance 2`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.avatars import everything, unpacked
from avatar_addon import api
from avatar_addon.jobs.pipeline.sidecars import read_sidecar
from avatar_addon.model.posing import pose, skinning_matrices
from avatar_addon.server.store import Store

pytestmark = pytest.mark.windows


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "frozen" / "2b5ee85", tmp_path / "copy")


def test_an_avatar_of_version_2_opens_whole(released):
    source = everything(sides=5, rings=5)
    avatar = unpacked((released / "everything.mp4").read_bytes())
    assert (avatar.skeleton.names, avatar.credits) == (source.skeleton.names, source.credits)
    assert (avatar.shape_key_names, avatar.materials) == (source.shape_key_names, source.materials)
    assert [clip.name for clip in avatar.clips] == ["Stepped", "Loop"]
    for own, meant in zip(avatar.meshes, source.meshes, strict=True):
        found, wanted = (
            pose(mesh, skinning_matrices(each.skeleton, each.clips[-1])[5], {})
            for mesh, each in ((own, avatar), (meant, source))
        )
        gaps = np.linalg.norm(found[:, None] - wanted, axis=2)
        assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1.1 * source.mm
    assert [label.name for label in read_sidecar(released / "everything.mpegv.xml").bones] == [*source.skeleton.names]


def test_a_packed_scene_gives_its_document_and_image_back(released):
    api.unpack(released / "scene.mp4", released / "unpacked" / "worm.dae")
    for name in ("worm.dae", "worm_dae_0.png"):
        assert (released / "unpacked" / name).read_bytes() == (released / "batch/in/deep" / name).read_bytes()


def test_a_library_has_its_items_and_their_files(released):
    store = Store(released / "library")
    (item,) = store.items()
    assert (item.kind, item.name, item.state) == ("clip", "Nod", "ready")
    assert all(api.info(store.folder_of(item.id) / name).clips for name in ("full.mp4", "light.mp4"))


def test_a_batch_goes_on_from_its_ledger_and_knows_its_results_as_its_own(released):
    """The COLLADA file's image was recorded by a whole path, which the copy does not have."""
    folder, target = released / "batch/in", released / "batch/out"
    before = sorted(target.rglob("[!.]*.mp*"))
    report = api.batch(folder, target, jobs=1, lods=2, tolerance=2)
    rows = json.loads((target / "avaport-report.json").read_bytes())["files"]
    assert {row["source"]: row["state"] for row in rows} == {"deep/worm.dae": "converted", "worm.mp4": "unchanged"}
    assert not report.warnings and sorted(target.rglob("[!.]*.mp*")) == before
    assert not any(b"/srv/" in path.read_bytes() for path in target.rglob("*.json"))
    assert api.batch(folder, target, jobs=1, lods=2, tolerance=2).contents["unchanged"] == 2
