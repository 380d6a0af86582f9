"""What a worker makes of an upload, what it keeps between jobs, and the limits that it is held to."""

import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from addon_tests.support import avatars
from addon_tests.support.hosting import wait_until
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.jobs.pipeline.remembering import unchanging_files
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.service.intake import intake
from avatar_addon.server import worker_pool
from avatar_addon.server.store import Store


def background_of(picture, folder):
    """(H, W) grey levels."""
    picture.save(folder / "upload.png")
    steps.run(intake(Report(), Settings(), "background", folder, "", folder / "upload.png"))
    with Image.open(folder / "light.webp") as made:
        return np.asarray(made.convert("L"), int)


def test_a_16_bit_background_keeps_its_greys(tmp_path):
    ramp = np.tile(np.linspace(0, 65535, 64).astype(np.uint16), (64, 1))
    greys = background_of(Image.fromarray(ramp), tmp_path)
    assert greys[270, [135, 270, 405]] == pytest.approx([64, 128, 191], abs=5)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_ground_stands_out(tmp_path, ink):
    pixels = np.full((64, 64, 4), ink, np.uint8)
    pixels[..., 3] = 0
    with pytest.raises(AvaportError, match="wholly transparent"):
        background_of(Image.fromarray(pixels), tmp_path)
    pixels[:32, :, 3] = 255
    greys = background_of(Image.fromarray(pixels), tmp_path)
    assert abs(greys[100, 270] - ink) < 5 and abs(greys[440, 270] - ink) > 150


@pytest.mark.parametrize("data", [b"hello", b"{}"])
def test_a_file_that_is_no_gltf_is_refused_in_plain_words(tmp_path, data):
    (tmp_path / "a.glb").write_bytes(data)
    with pytest.raises(AvaportError, match=r'^"a.glb" is damaged, or is no .glb file'):
        steps.run(intake(Report(), Settings(), "avatar", tmp_path, "", tmp_path / "a.glb"))


def test_an_avatar_is_opened_once_only_where_files_cannot_change(tmp_path):
    def opened():
        return steps.run(open_source(path, Settings(), Report()))

    path = tmp_path / "worm.mp4"
    path.write_bytes(avatars.packed(avatars.worm(sides=5, rings=5)))
    with unchanging_files():
        assert opened() is opened()
    assert opened() is not opened()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("TIMEOUT_SECONDS", 0.2, "It took over 0.2 seconds"),
        pytest.param(
            "MEMORY_BYTES",
            2**28,
            "more than the 0.25 GB of memory",
            marks=pytest.mark.applies_if(sys.platform == "linux", reason="only there is memory limited"),
        ),
    ],
)
def test_a_job_beyond_a_limit_fails_with_the_reason_and_the_next_is_done(tmp_path, monkeypatch, limit, value, reason):
    def converted(name):
        store.folder_of(name).mkdir(parents=True)
        Image.new("1", (6000, 6000), 1).save(store.folder_of(name) / "upload.png")
        store.add(name, "background", name, ".png", 9)
        pool.wake()
        wait_until(lambda: not store.unfinished(), 120)
        return store.get(name)

    store = Store(tmp_path)
    monkeypatch.setattr(worker_pool, "_MOST_LOCAL_WORKERS", 1)
    with closing(worker_pool.WorkerPool(store)) as pool:
        with monkeypatch.context() as scaled:
            scaled.setattr(worker_pool, limit, value)
            entry = converted("first")
        assert entry.state == "failed" and reason in entry.note and "--" not in entry.note
        assert not store.folder_of("first").exists()
        assert converted("second").state == "ready"
