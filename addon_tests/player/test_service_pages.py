"""The library's page and a message's, in Chromium, on a service whose jobs are pretended."""

from datetime import datetime

import pytest

from addon_tests.player.pages import PHONE, texts
from avatar_addon.server import routes

pytestmark = pytest.mark.slow


@pytest.fixture
def site(page, hosted):
    page("setViewport", PHONE)
    page("takeLog")
    yield hosted
    page("goto", "about:blank")
    assert not page("takeLog")["faults"]


def wait_for_text(page, selector, text):
    page("waitForFunction", f"document.querySelector('{selector}')?.textContent.includes('{text}')")


def open_library(page, site):
    page("goto", f"{site.url}/library#{site.token}")
    page("waitForSelector", ".item")


def test_signing_in_and_out(page, site):
    page("goto", f"{site.url}/library")
    assert texts(page, "#status") == [""]
    page("type", "#token", "wröng\n")
    wait_for_text(page, "#status", "not this library")
    page("type", "#token", f"{site.token}\n")
    page("waitForSelector", ".item")
    page("reload")
    page("waitForSelector", ".item")
    page("click", "#exit")
    assert not texts(page, ".item")
    page("reload")
    assert page("evaluate", "[entrance.hidden, sessionStorage.length]") == [False, 0]


def test_each_refusal_stays_in_sight_and_its_file_can_be_chosen_again(page, site, tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "UPLOAD_BYTES", 100)
    for number in range(20):
        site.store.add(f"clip{number}", "clip", "Nod", "Yes", 99)
    site.go.set()
    files = {"notes.txt": b"a", "bad.png": b"bad", "large.png": b"a" * 101, "good.png": b"good"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    open_library(page, site)
    page("upload", "[name=background]", *(tmp_path / name for name in files))
    page("waitForFunction", "refusals.children.length === 3 && document.querySelectorAll('.item').length === 23")
    bad, large, notes = sorted(texts(page, "#refusals span"))
    assert bad == '"bad.png" was refused. It is no picture.' and "larger than" in large and "is none of" in notes
    for scrolled in (0, 600, 9999):
        top, bottom = page(
            "evaluate",
            f"scrollTo(0, {scrolled}), (({{top, bottom}}) => [top, bottom])(refusals.getBoundingClientRect())",
        )
        assert 0 <= top < bottom <= PHONE["height"]
    assert page("evaluate", "document.querySelector('[name=background]').files.length") == 0
    page("click", "#refusals button")
    assert len(texts(page, "#refusals span")) == 2


def test_a_failed_rename_is_taken_back_and_the_page_recovers(page, site):
    open_library(page, site)
    site.stop()
    page("type", ".item input", "X\n")
    wait_for_text(page, "#refusals", "was not renamed")
    page("waitForFunction", "document.querySelector('.item input').value === 'Ava'")
    wait_for_text(page, "#status", "keeps trying")
    assert page("evaluate", "entrance.hidden")
    site.start()
    page("waitForSelector", "#status:empty")
    page("click", "#refusals .retry")
    page("waitForSelector", "[aria-label*=X]")
    assert "X" in site.store.get("ava").name


def test_a_message_tells_its_place_its_warnings_and_its_expiry(page, site):
    message = [site.send()[1] for _ in range(3)][-1]
    site.warnings = ["The <b>mouth</b> rests."]
    page("goto", f"{site.url}/m/{message['id']}")
    wait_for_text(page, "#status", "It is number 2 in the queue. About ")
    expires = datetime.fromtimestamp(message["expires"])
    assert f"expires on {expires.day} {expires:%B %Y}" in texts(page, "#expiry")[0]
    site.go.set()
    page("waitForSelector", "#warnings li")
    assert texts(page, "#warnings li") == site.warnings
    assert page("evaluate", "document.querySelector('#delete').hidden")
