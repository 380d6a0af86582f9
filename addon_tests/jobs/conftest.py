import pytest

from addon_tests.support.avatars import packed, worm


@pytest.fixture(scope="session")
def worm_bytes():
    return packed(worm(sides=16, rings=20), 0.1)


@pytest.fixture
def source(tmp_path, worm_bytes):
    (tmp_path / "wörm $1.mp4").write_bytes(worm_bytes)
    return tmp_path / "wörm $1.mp4"
