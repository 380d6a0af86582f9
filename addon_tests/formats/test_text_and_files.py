import errno
import os

import pytest

from avatar_addon.core import drafts
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.text import breakable
from avatar_addon.formats import xml_text


def test_only_runs_with_no_space_are_broken():
    assert breakable("あいうえおかき a short line", 4) == "あいうえ\nおかき a short line"


def test_xml_resolves_no_entities(tmp_path):
    (tmp_path / "secret").write_text("secret")
    with pytest.raises(AvaportError):
        xml_text.parse(f'<!DOCTYPE a [<!ENTITY b SYSTEM "{(tmp_path / "secret").as_uri()}">]><a>&b;</a>'.encode(), "a")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_earlier_output(tmp_path, fault):
    (tmp_path / "a").write_text("old")
    with pytest.raises(type(fault)), drafts.writing(tmp_path) as unplaced:
        unplaced.write(tmp_path / "a", b"new")
        raise fault
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
