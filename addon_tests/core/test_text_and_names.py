from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avatar_addon.core.errors import AvaportError
from avatar_addon.core.names import distinct
from avatar_addon.core.report import Report
from avatar_addon.core.tables import Table, find
from avatar_addon.formats.bvh import reading as bvh


def bone_name(name, encoding):
    joint = f"ROOT {name}\n{{\n  OFFSET 0.0 90.0 0.0\n  CHANNELS 3 Zrotation Xrotation Yrotation\n}}\n"
    text = f"HIERARCHY\n{joint}MOTION\nFrames: 1\nFrame Time: 0.04\n0 0 0\n".replace("\n", "\r\n")
    return bvh.decode(text.encode(encoding), Path("a.bvh"), Report()).skeleton.names[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_toml_is_utf_8_with_or_without_a_mark(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes('name = "João"\r\n'.encode(encoding))
    assert Table.read(tmp_path / "a.toml").get("name", str) == "João"


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_toml_in_another_encoding_is_told_so(tmp_path, encoding, line):
    (tmp_path / "a.toml").write_bytes('age = 30\nname = "João"\n'.encode(encoding))
    with pytest.raises(AvaportError, match=f"line {line} is not in UTF-8"):
        Table.read(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("João", "utf-8"),
        ("左腕", "utf-8"),
        ("µ±§", "utf-8-sig"),
        ("Épaule gauche", "cp1252"),
        ("Hüfte", "cp1252"),
        ("上半身", "cp932"),
        ("Левая рука", "cp1251"),
        ("Zoë", "utf-16"),
        ("Hips", "utf-16-le"),
        ("Hips", "utf-16-be"),
        ("腕", "utf-32"),
    ],
)
def test_a_bvh_is_read_as_it_was_saved(name, encoding):
    assert bone_name(name, encoding) == name


@pytest.mark.parametrize("typed", ["Second Life", "secondlife", " second_life "])
def test_a_data_file_is_found_however_its_words_are_parted(tmp_path, typed):
    (tmp_path / "second-life.toml").write_text("")
    assert find("place", typed, tmp_path).file.name == "second-life.toml"


def test_a_number_never_takes_a_name_that_comes_later():
    assert distinct(["a", "a", "a.001", "b"], taken=["b"]) == ["a", "a.002", "a.001", "b.001"]


@given(st.lists(st.sampled_from(["a", "a.001", "a.002", "腕" * 21])))
def test_names_become_distinct_and_fit_blender(names):
    result = distinct(names)
    assert len(set(result)) == len(names) and all(len(name.encode()) <= 63 for name in result)
