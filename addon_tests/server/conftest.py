import pytest

from addon_tests.support.hosting import hosted  # noqa: F401
from addon_tests.support.service import Service

pytest.importorskip("starlette")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """With a small library that was uploaded, since the starters take a minute."""
    running = Service.stocked(tmp_path_factory.mktemp("service"))
    yield running
    running.stop()
