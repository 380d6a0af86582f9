"""The message service in a process of its own, on a free port of loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.sample import sample_avatar
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.server.store import Store, new_id


class Service:
    def __init__(self, folder, *options):
        command = [sys.executable, "-m", "avatar_addon", "serve", str(folder), "--port", "0", *options]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        self.folder = folder
        self.process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=environment,
            start_new_session=True,
        )
        line = self.process.stdout.readline()
        self.url, self.token = (re.search(r"manage at (\S+)/library#(\S+)", line) or sys.exit(line)).groups()

    @staticmethod
    def stocked(folder):
        store = Store(folder / "library")
        for kind, source in (("clip", "Idle"), ("clip", "Wave"), ("background", "39465c")):
            store.add(new_id(), kind, source, source, 9)
        steps.run(
            deliver(
                sample_avatar(), Destination(folder / "Ava.glb", Kind.AVATAR), Settings(), Report(), discard_scene=False
            )
        )
        service = Service(folder / "library")
        service.wait_for(service.upload("avatar", "Ava.glb", (folder / "Ava.glb").read_bytes())[1]["id"])
        return service

    def ask(self, path, body=None, method=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"} | headers
        try:
            response = build_opener(ProxyHandler({})).open(Request(self.url + path, data, headers, method=method))
        except HTTPError as error:
            response = error
        self.headers = response.headers
        with response:
            content = response.read()
            return response.status, json.loads(content) if "json" in response.headers["Content-Type"] else content

    def upload(self, kind, file, data, **headers):
        return self.ask("/api/items?" + urlencode({"kind": kind, "file": file}), data, **headers)

    def ids(self):
        return {item["name"]: item["id"] for item in self.ask("/api/library")[1]["items"]}

    def wait_for(self, entry_id, states=("ready", "failed")):
        store, began = Store(self.folder), time.monotonic()
        while (entry := store.get(entry_id)).state not in states and time.monotonic() - began < 300:
            time.sleep(0.05)
        return entry

    def stop(self, how=signal.SIGINT):
        os.killpg(self.process.pid, how)
        self.process.communicate(timeout=30)
