import pytest

from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import Recipe


@pytest.fixture(scope="session")
def person():
    return character(Recipe(hair="short", gender=0.8, top="shirt.checks"), {}, {}, 128)
