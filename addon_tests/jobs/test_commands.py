"""What follows from a command's declaration."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest

from avatar_addon import api
from avatar_addon.cli import arguments
from avatar_addon.jobs import catalogue, commands


def test_no_command_imports_another():
    for path in Path(commands.__file__).parent.glob("*.py"):
        imports = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        assert [node.module for node in imports if node.level == 1 or "commands" in (node.module or "")] == []


def test_the_command_line_and_a_script_give_the_same_command():
    line = "retarget a.bvh --onto b.glb -o c.glb --no-contacts --fps 30"
    parsed, settings = arguments.parse(line.split(), sys.stdout)
    given = {"sources": "a.bvh", "onto": Path("b.glb"), "target": "c.glb", "contacts": False}
    assert parsed == catalogue.command_called("retarget").from_values(given)
    assert (parsed.sources, parsed.in_place, settings.bone_map, settings.fps) == ((Path("a.bvh"),), False, None, 30)


@pytest.mark.parametrize("seed", [3, np.int64(3), np.uint8(3)])
def test_any_whole_number_is_a_seed(seed):
    command = catalogue.command_called("create").from_values({"source": None, "target": "a.glb", "seed": seed})
    assert type(command.seed) is int and command.seed == 3


@pytest.mark.parametrize("wrong", [{"seed": 1.5}, {"seed": "three"}, {"library": 7}])
def test_a_value_of_another_kind_is_a_wrong_call(wrong, tmp_path):
    with pytest.raises(api.SettingsError, match=f"Give {next(iter(wrong))} as a"):
        api.create(None, tmp_path / "a.glb", **wrong)


@pytest.mark.parametrize("name", arguments.command_names())
def test_every_command_has_help(avaport, name):
    result = avaport(name, "--help")
    assert result.returncode == 0 and f"usage: avaport {name}" in result.stdout
