from functools import partial

import pytest

from addon_tests.support import scenes


@pytest.fixture
def export(scene, tmp_path):
    return partial(scenes.export, tmp_path / "avatar.mp4")
