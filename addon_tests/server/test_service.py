import json
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from distributed import LocalCluster

from addon_tests.support.service import Service
from avatar_addon.core.errors import AvaportError
from avatar_addon.server.store import MIGRATIONS, Store

FROZEN = Path(__file__).parents[1] / "frozen" / "library-1.sql"


def test_a_library_of_the_first_version_opens(tmp_path):
    with sqlite3.connect(tmp_path / "library.sqlite") as database:
        database.executescript(FROZEN.read_text())
    assert [(item.kind, item.name, item.state) for item in Store(tmp_path).items()] == [("clip", "Nod", "ready")]


def test_a_newer_library_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "library.sqlite").execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    with pytest.raises(AvaportError, match="newer Avaport"):
        Store(tmp_path)


def test_the_queue_has_a_limit_and_a_job_that_always_kills_the_service_is_given_up(tmp_path):
    store = Store(tmp_path)
    assert [store.add(name, "message", "", "{}", 1) for name in "ab"] == [True, False]
    while store.claim():
        store.recover()
    assert (store.get("a").state, store.get("a").attempts) == ("failed", 3)


@pytest.mark.slow
def test_the_library_takes_a_token_and_says_why_it_refuses(service):
    assert service.ask("/api/items", Authorization="Bearer wrong")[0] == 401
    assert service.ask("/api/library", Host="other.example")[0] == 400
    assert service.upload("avatar", "scene.blend", b"BLENDER")[0] == 415
    assert service.ask(f"/items/{service.ids()['Ava']}/full.mp4")[0] == 404
    outside = json.dumps({"asset": {"version": "2.0"}, "buffers": [{"uri": "../../token", "byteLength": 8}]}).encode()
    for kind, file, data, reason in (
        ("avatar", "a.glb", outside, "refers to other files"),
        ("background", "<b>.png", b"text", '"<b>" is no PNG'),
    ):
        entry = service.wait_for(service.upload(kind, file, data)[1]["id"])
        assert entry.state == "failed" and reason in entry.note and str(service.folder) not in entry.note
        assert service.ask(f"/api/items/{entry.id}", {"name": "'; DROP TABLE entries"}, "PATCH")[0] == 200
        assert service.ask(f"/api/items/{entry.id}", method="DELETE")[0] == 200


@pytest.mark.slow
def test_bad_drafts_are_refused_at_once(service):
    part = {"avatar": service.ids()["Ava"]}
    for draft, reason in (
        (b"{", "not valid JSON"),
        ({"parts": [part] * 13}, "from 1 to 12 parts"),
        ({"parts": [part | {"text": "a" * 161}]}, "at most 160 letters"),
        ({"parts": [part | {"clip": "../x"}]}, "no longer in the library"),
        ({"parts": [part | {"file": "/x"}]}, "file is unknown"),
        ({"parts": [part | {"poses": [[0], [1]]}]}, "poses must be"),
    ):
        status, answer = service.ask("/api/messages", draft)
        assert status == 400 and reason in answer["error"]


@pytest.mark.slow
def test_a_message_survives_a_kill(tmp_path):
    first = Service.stocked(tmp_path)
    ids = first.ids()
    message = first.ask("/api/messages", {"parts": [{"avatar": ids["Ava"], "clip": ids["Wave"], "text": "Hi"}]})[1][
        "id"
    ]
    first.wait_for(message, ("working",))
    first.stop(signal.SIGKILL)
    second = Service(first.folder)
    try:
        assert second.wait_for(message).state == "ready"
        assert b"avc1" in second.ask(f"/m/{message}/video.mp4")[1]
    finally:
        second.stop()


@pytest.mark.slow
@pytest.mark.parametrize("size", ["390x780", "1280x800"])
def test_composing_in_a_browser(service, size):
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    script = Path(__file__).with_name("compose.mjs")
    seen = json.loads(
        subprocess.check_output(["node", script, chromium, service.url, service.token, size], timeout=300)
    )
    assert seen["errors"] == [] and not seen["overflows"] and seen["smallestButton"] >= 44
    assert 0 < seen["assetBytes"] < 500_000
    assert seen["textAfterReload"] == seen["caption"] == "<b>Hello</b> & bye"
    assert [set(part) for part in seen["sent"]["parts"]] == [{"avatar", "clip", "text", "speak", "poses"}] * 2
    assert len(seen["sent"]["parts"][0]["poses"]) > 1 and seen["videoSeconds"] > 2
    assert seen["libraryRows"] >= 4


@pytest.mark.slow
def test_a_cluster_does_the_work(service, tmp_path):
    shutil.copy(service.folder.parent / "Ava.glb", tmp_path)
    store = Store(tmp_path)
    for name in ("Wave", "Yes"):
        store.add(name, "clip", name, name, 2)
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        service = Service(tmp_path, "--scheduler", cluster.scheduler_address)
        try:
            assert service.wait_for("Wave").state == service.wait_for("Yes").state == "ready"
            avatar = service.upload("avatar", "Ava.glb", (tmp_path / "Ava.glb").read_bytes())[1]["id"]
            refused = service.upload("background", "text.png", b"text")[1]["id"]
            assert '"text" is no PNG' in service.wait_for(refused).note
            assert service.wait_for(avatar).state == "ready"
            message = service.ask("/api/messages", {"parts": [{"avatar": avatar, "clip": "Yes"}]})[1]["id"]
            assert service.wait_for(message).state == "ready" and cluster.scheduler.n_tasks == 5
            assert b"avc1" in service.ask(f"/m/{message}/video.mp4")[1]
        finally:
            service.stop()
