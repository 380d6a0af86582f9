"""What earlier releases wrote, and programs that were written against them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from addon_tests.support.corpus import AVATARS, MOTIONS, SCENES, SHARED, stem
from avatar_addon import api

pytestmark = pytest.mark.corpus
ROOT = Path(__file__).parents[2]
FILES = sorted((SHARED / "released").glob("*/*.mp4"))


def source_of(file):
    return next(path for path in (*AVATARS, *MOTIONS, *SCENES) if path.name == file.stem)


@pytest.mark.parametrize("file", FILES, ids=stem)
def test_a_released_file_opens_whole_and_keeps_the_hands_entries(file, tmp_path):
    assert api.verify(source_of(file), file).ok
    api.convert(file, tmp_path / "again.mp4")
    before, after = (
        path.read_text().count("Kept by hand")
        for path in (file.with_suffix(".mpegv.xml"), tmp_path / "again.mpegv.xml")
    )
    assert after == before > 0


@pytest.mark.parametrize("script", sorted((SHARED / "released").glob("*/script.py")), ids=lambda path: path.parent.name)
def test_a_released_program_runs(script, tmp_path):
    """It wants the command beside its Python, as pip puts it."""
    command = Path(sys.executable).with_name("avaport")
    if not command.exists():
        command.write_text(f"#!{sys.executable}\nfrom avatar_addon.cli import run\nrun()\n")
        command.chmod(0o755)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(
        [sys.executable, script, SHARED], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert result.stdout.splitlines()[-1:] == ["ok"], result.stderr[-2000:]
