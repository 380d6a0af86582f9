import os
from dataclasses import replace
from pathlib import Path

import pytest

from addon_tests.support.avatars import everything, picture
from avatar_addon.adapt import devices
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.tables import Table
from avatar_addon.jobs.pipeline.adapting import adapt


@pytest.mark.parametrize("name", devices.names())
def test_each_profile_has_limits_a_source_and_a_date(name):
    table = Table.read(Path(devices.__file__).with_name("profiles") / f"{name}.toml")
    assert devices.load(name).limits and table.get("sources", list) and table.get("date", str)


def test_a_profile_of_ones_own_is_met_or_the_limit_is_named():
    folder = Path(os.environ["AVAPORT_HOME"], "profiles")
    folder.mkdir(parents=True, exist_ok=True)
    limits = "vertices = 120\nbones = 4\ninfluences_per_vertex = 2\nmaterial_slots = 1\ntexture_size_px = 64\n"
    (folder / "Tiny.toml").write_text(f"[limits]\n{limits}textures_square = true\nclip_seconds = 2\n")
    source, report = replace(everything(), images=(picture(size=(200, 100)), picture())), Report()
    result = steps.run(adapt(source, Settings(profile="tiny"), report))
    assert [row.figure for row in report.budgets if not row.met] == ["clip_seconds"]
    assert any("allows 2 for clip seconds" in warning for warning in report.warnings)
    assert (
        len(result.skeleton) == 4 and len(result.meshes) == 1 and {image.size for image in result.images} == {(64, 64)}
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[limits]\ntriangels = 5", "did you mean triangles"),
        ('[limits]\nbones = "9"', "bones must be a number"),
        ("", "is empty"),
        (r'title = "C:\Users\me"', "single quotes"),
        (r'title = "C:\music"', "single quotes"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(AvaportError, match=cause):
        devices.load(str(tmp_path / "own.toml"))
