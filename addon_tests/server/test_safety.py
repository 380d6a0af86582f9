"""Allowances, expiry, deleting, repeats, short space and a failing database."""

import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from addon_tests.support.hosting import wait_until
from avatar_addon.server import admission, drafts, store, worker_pool
from avatar_addon.server.admission import Allowance, network_of
from avatar_addon.server.forecast import Forecast
from avatar_addon.server.store import Entry, Store

DAY = 24 * 3600


def test_a_classroom_is_served_and_cannot_fill_the_queue(hosted):
    assert [hosted.send(browser="eager")[0] for _ in range(4)] == [202, 202, 202, 429]
    assert int(hosted.headers["Retry-After"]) > 0
    assert {hosted.send(browser=f"pupil{number}")[0] for number in range(57)} == {202}
    status, answer = hosted.send()
    assert status == 429 and "this network" in answer["error"]
    status, outsider = hosted.send(address="192.0.2.1")
    assert status == 202 and hosted.status(outsider)["place"] <= 2


def test_deleting_gives_no_allowance_back_but_an_hour_does(hosted, monkeypatch):
    monkeypatch.setattr(admission, "PER_BROWSER", Allowance(3, 2, "this browser"))
    hosted.ask("/api/library")
    browser = hosted.headers["Set-Cookie"].split(";")[0].removeprefix("avaport-browser=")
    for _ in range(2):
        hosted.ask(f"/api/messages/{hosted.send(browser=browser)[1]['id']}", method="DELETE")
    status, answer = hosted.send(browser=browser)
    assert status == 429 and "try again in 60 min" in answer["error"]
    monkeypatch.setattr(admission, "_HOUR_SECONDS", 0)
    assert hosted.send(browser=browser)[0] == 202


def test_a_pile_of_previews_holds_nobody_else_up(hosted, monkeypatch):
    begun, release = [], threading.Event()

    def caption_picture(caption):
        begun.append(caption["text"])
        return caption["text"] == "other" or release.wait(30)

    monkeypatch.setattr(drafts, "caption_picture", caption_picture)
    with ThreadPoolExecutor(5) as pile:
        answers = [pile.submit(hosted.ask, "/api/captions", {"text": "pile"}) for _ in range(5)]
        wait_until(lambda: begun)
        assert hosted.ask("/api/captions", {"text": "other"}, **{"X-Forwarded-For": "192.0.2.1"})[0] == 200
        so_far = list(begun)
        release.set()
    assert so_far == ["pile", "other"]
    assert [answer.result()[0] for answer in answers] == [200] * 5


def test_the_addresses_of_one_ipv6_connection_count_as_one():
    assert network_of("2001:db8::1") == network_of("2001:db8::2") != network_of("2001:db8:0:1::1")
    assert network_of("::ffff:192.0.2.1") == network_of("192.0.2.1") != network_of("::ffff:192.0.2.2")


def test_short_messages_go_first_and_each_is_told_its_place(hosted):
    first = hosted.send()[1]
    hosted.wait_for(first["id"], ("working",))
    long, short = hosted.send("word " * 32)[1], hosted.send()[1]
    told = [hosted.status(message) for message in (first, short, long)]
    assert [status["place"] for status in told] == [0, 1, 2]
    assert 0 < told[0]["seconds_left"] < told[1]["seconds_left"] < told[2]["seconds_left"]
    hosted.warnings = ["One thing.", "And\nanother."]
    hosted.go.set()
    hosted.wait_for(long["id"])
    status = hosted.status(long)
    assert (status["warnings"], status["place"], status["seconds_left"]) == (["One thing.", "And another."], 0, 0)


def test_the_time_left_follows_the_workers_and_their_pace():
    queue = [Entry(name, "message", "", "", 0, work=10) for name in "abcde"]
    forecast = Forecast(workers=2)
    assert [forecast.seconds_left(name, queue, {"a": 4}) for name in "abcde"] == [6, 10, 16, 20, 26]
    for _ in range(20):
        forecast.learn(queue[0], 20)
    assert forecast.seconds_left("e", queue, {}) == pytest.approx(60, rel=0.01)


def test_a_repeat_is_done_once_also_at_the_same_time_and_after_a_restart(hosted):
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda _: hosted.send(browser="one", key="k"), range(6)))
    upload = hosted.upload("clip", "a.bvh", b"a", **{"Idempotency-Key": "k"})
    hosted.stop()
    hosted.start()
    assert answers == [hosted.send(key="k")] * 6
    assert upload == hosted.upload("clip", "a.bvh", b"a", **{"Idempotency-Key": "k"})
    assert len(hosted.store.unfinished()) == 2
    assert hosted.send("Other words", key="k")[1]["id"] != answers[0][1]["id"]


@pytest.mark.parametrize("state", ["queued", "working", "ready"])
def test_only_its_sender_deletes_a_message(hosted, state):
    other = hosted.send(address="192.0.2.1")[1] if state == "queued" else {"delete_token": "wrong"}
    message = hosted.send("A secret")[1]
    if state == "ready":
        hosted.go.set()
    hosted.wait_for(message["id"], (state,))
    path = f"/api/messages/{message['id']}"
    assert message["delete_token"] not in str(hosted.status(message))
    assert hosted.ask(path, method="DELETE", Authorization=f"Bearer {other['delete_token']}")[0] == 403
    assert hosted.ask(path, method="DELETE", Authorization=f"Bearer {message['delete_token']}")[0] == 200
    assert hosted.ask(path)[0] == hosted.ask(f"/m/{message['id']}/video.mp4")[0] == 404
    wait_until(lambda: not hosted.store.get(message["id"]))
    hosted.stop()
    assert not hosted.store.folder_of(message["id"]).exists()
    assert b"A secret" not in (hosted.folder / "library.sqlite").read_bytes()


def test_a_message_expires_when_it_says(hosted, monkeypatch):
    hosted.go.set()
    message = hosted.send()[1]
    hosted.wait_for(message["id"])
    expires = hosted.status(message)["expires"]
    assert expires == pytest.approx(time.time() + 30 * DAY, abs=60)
    video = f"/m/{message['id']}/video.mp4"
    for now, status in ((expires - 1, 200), (expires + 1, 404)):
        monkeypatch.setattr(store, "time", SimpleNamespace(time=lambda now=now: now))
        assert hosted.ask(video)[0] == status
    assert hosted.ask(video, Accept="text/html")[1].endswith(b"its sender may have deleted it.</p>")
    hosted.stop()
    hosted.start()
    wait_until(lambda: not hosted.store.folder_of(message["id"]).exists())
    assert hosted.ids() == {"Ava": "ava"}


def test_the_messages_of_version_1_never_expire(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "library.sqlite")) as database, database:
        database.executescript((Path(__file__).parents[1] / "frozen" / "library-1.sql").read_text())
        database.execute("INSERT INTO entries VALUES ('old', 'message', '', '{}', 1, 'ready', 1, '')")
    library = Store(tmp_path)
    library.add("new", "message", "", "{}", 1)
    monkeypatch.setattr(store, "time", SimpleNamespace(time=lambda: time.time() + 3650 * DAY))
    library.remove_expired()
    assert library.get("old").expires is None and not library.get("new")


def test_short_space_is_refused_with_the_reason(hosted, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=admission.LEAST_FREE_BYTES - 1))
    for status, answer in (hosted.send(), hosted.upload("clip", "a.bvh", b"a")):
        assert status == 507 and "short of disk space" in answer["error"]
    assert not hosted.store.unfinished() and [path.name for path in hosted.folder.glob("entries/*")] == ["ava"]


@pytest.mark.parametrize("method", ["claim", "get", "finish", "remove_expired"])
def test_a_worker_outlasts_a_database_error(hosted, monkeypatch, method):
    monkeypatch.setattr(worker_pool, "_DATABASE_RETRY_SECONDS", 0.01)
    errors = [sqlite3.OperationalError("disk I/O error")] * 2
    usual = getattr(hosted.store, method)

    def failing(*values):
        if errors:
            raise errors.pop()
        return usual(*values)

    monkeypatch.setattr(hosted.store, method, failing)
    hosted.go.set()
    for name in "ab":
        hosted.store.add(name, "message", "", '{"parts": [{"avatar": "ava"}]}', 9)
        hosted.pool.wake()
    wait_until(lambda: not hosted.store.unfinished())
    assert not errors and [hosted.store.get(name).state for name in "ab"] == ["ready", "ready"]


def test_a_request_during_a_database_error_is_told_to_try_again(hosted, monkeypatch):
    monkeypatch.setattr(hosted.store, "items", lambda: hosted.store._run("SELECT * FROM missing"))
    status, answer = hosted.ask("/api/library")
    assert status == 503 and "try again" in answer["error"]
