import hashlib

import pytest

from blender_scripts import corpus


def test_a_missing_file_is_fetched_whole_with_its_companions_and_checked(tmp_path):
    (tmp_path / "host/a/b/c0").mkdir(parents=True)
    for name in ("one two.glb", "skin.png"):
        (tmp_path / "host/a/b/c0" / name).write_text(name)
    entry = {"file": "avatars/x.glb", "repo": "a/b", "commit": "c0", "path": "one two.glb", "author": "", "licence": ""}
    entry["companion_files"], host = {"avatars/y.png": "skin.png"}, (tmp_path / "host").as_uri()
    with pytest.raises(SystemExit, match="is not the file"):
        corpus.fetch(tmp_path / "got", [entry | {"sha256": "0"}], host)
    assert not (tmp_path / "got").exists()
    corpus.fetch(tmp_path / "got", [entry | {"sha256": hashlib.sha256(b"one two.glb").hexdigest()}], host)
    assert sorted(path.read_text() for path in (tmp_path / "got/avatars").iterdir()) == ["one two.glb", "skin.png"]
