"""Fifty people open the composer of a running service at once, and each sends a message. Give its address."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

PEOPLE = 50
_CODE = ("", "composer/style.css", "composer/composing.js", "vendor/three.js", "decoder/kernel.wasm")


def fetch(url: str, body: object = None) -> bytes:
    headers = {"Content-Type": "application/json", "Accept-Encoding": "gzip"}
    with build_opener(ProxyHandler({})).open(
        Request(url, json.dumps(body).encode() if body else None, headers)
    ) as reply:
        return bytes(reply.read())


def compose(address: str) -> tuple[float, float, float]:
    """The seconds until the first preview, until the message is accepted, and until its video is there."""
    began = time.monotonic()
    for path in _CODE:
        fetch(address + path)
    items = json.loads(fetch(address + "api/library"))["items"]
    first = {item["kind"]: item["id"] for item in reversed(items)}
    for path in (
        *(f"{item['id']}/icon.webp" for item in items),
        f"{first['avatar']}/light.mp4",
        f"{first['clip']}/light.mp4",
    ):
        fetch(f"{address}items/{path}")
    part = {"avatar": first["avatar"], "text": "See you soon!", "speak": True}
    fetch(address + "api/plans", {"parts": [part]})
    fetch(address + "api/captions", {"text": part["text"]})
    opened = time.monotonic()
    message = json.loads(fetch(address + "api/messages", {"parts": [part], "background": first["background"]}))["id"]
    sent = time.monotonic()
    while (state := json.loads(fetch(f"{address}api/messages/{message}"))["state"]) in {"queued", "working"}:
        time.sleep(1)
    return opened - began, sent - opened, time.monotonic() - sent if state == "ready" else np.nan


if __name__ == "__main__":
    with ThreadPoolExecutor(PEOPLE) as people:
        seconds = np.array(list(people.map(compose, [sys.argv[1].rstrip("/") + "/"] * PEOPLE)))
    for title, column in zip(("First preview", "Send", "Video"), seconds.T, strict=True):
        print(f"| {title} | {np.median(column):.2f} s | {column.max():.2f} s |")
