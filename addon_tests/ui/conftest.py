import pytest

import avatar_addon


@pytest.fixture
def addon(scene):
    avatar_addon.register()
    yield
    avatar_addon.unregister()
