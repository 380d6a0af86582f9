"""The whole service behind nginx with HTTPS and a path prefix, and in Firefox."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from addon_tests.support import avatars
from addon_tests.support.hosting import wait_until
from avatar_addon.jobs.viewer.serving import Viewer

pytestmark = pytest.mark.slow
MANUAL = Path(__file__).parents[2] / "docs" / "service.md"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location / {{ return 404; }}
        {location}
    }}
}}
"""


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def tour(browser, *arguments, before=()):
    command = [*before, "node", Path(__file__).with_name("tour.mjs"), program(browser), *arguments]
    seen = json.loads(subprocess.check_output(command, timeout=400))
    assert (seen["errors"], seen["failed"], seen["status"]) == ([], [], "")
    return seen


@pytest.fixture
def proxy(service, tmp_path):
    """The address of nginx, which is set up as the manual says."""
    certify = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run([program("openssl"), *certify, *files], cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:8000", service.url)
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, location=location))
    nginx = subprocess.Popen([program("nginx"), "-p", f"{tmp_path}{os.sep}", "-c", "nginx.conf", "-e", "stderr"])
    try:
        wait_until((tmp_path / "nginx.pid").exists)
        yield f"https://127.0.0.1:{port}/avatars"
    finally:
        nginx.terminate()
        nginx.wait()


def test_behind_a_proxy_with_https_and_a_prefix(service, proxy):
    link = tour("chromium", proxy, service.token)["link"]
    assert link.startswith(f"{proxy}/m/")
    assert service.ask(f"/api/messages/{link.rpartition('/')[2]}")[0] == 404


def test_the_pages_and_the_viewer_in_firefox(service, tmp_path):
    """Even without a window, Firefox has WebGL only with a display."""
    (tmp_path / "worm.mp4").write_bytes(avatars.packed(avatars.worm()))
    with closing(Viewer(tmp_path / "worm.mp4")) as viewer:
        seen = tour("firefox-esr", service.url, service.token, viewer.url, before=(program("xvfb-run"), "-a"))
    assert (seen["viewerStatus"], seen["afterSpace"]) == ("", ["Play", True])
