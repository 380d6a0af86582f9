import pytest

from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import CharacterRecipe


@pytest.fixture(scope="session")
def person():
    return character(CharacterRecipe(hair="short", gender=0.8, top="shirt.checks"), {}, {}, 128)
