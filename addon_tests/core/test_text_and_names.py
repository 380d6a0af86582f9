import pytest
from hypothesis import given
from hypothesis import strategies as st

from avatar_addon.core.names import distinct
from avatar_addon.core.text import decode_text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0\x1a\ufeff"), max_size=12))
def test_utf_8_is_never_taken_for_something_else(name):
    text = f'title = "{name}"\n[limits]\ntriangles = 900\n'
    assert decode_text(text.encode()) == text


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("x²→y", "utf-8"),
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
def test_text_is_read_as_it_was_saved(name, encoding):
    text = f"HIERARCHY\nROOT {name}\n{{\n  OFFSET 0.0 90.0 0.0\n  CHANNELS 3 Zrotation Xrotation Yrotation\n}}\n"
    assert decode_text(text.replace("\n", "\r\n").encode(encoding)) == text


def test_a_number_never_takes_a_name_that_comes_later():
    assert distinct(["a", "a", "a.001", "b"], taken=["b"]) == ["a", "a.002", "a.001", "b.001"]


@given(st.lists(st.sampled_from(["a", "a.001", "a.002", "腕" * 21])))
def test_names_become_distinct_and_fit_blender(names):
    result = distinct(names)
    assert len(set(result)) == len(names) and all(len(name.encode()) <= 63 for name in result)
