import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client

from avatar_addon import api

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


@pytest.fixture
def library(tmp_path, worm_bytes):
    def fill(*names):
        for name in names:
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(worm_bytes)
        return tmp_path / "in", tmp_path / "out"

    return fill


def states(target):
    return {
        row["source"]: row["state"] for row in json.loads((target / "avaport-report.json").read_text("utf-8"))["files"]
    }


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    raise AssertionError("it never happened")


def test_a_tree_is_converted_and_only_what_changed_or_failed_is_redone(avaport, library):
    folder, target = library("a.mp4", "deep/&lt.mp4", "deep/broken.glb")
    api.convert(folder / "a.mp4", folder / "A.bvh")
    result = avaport("batch", folder, "-o", target, "--jobs", "2", "--verify", "--tolerance", "2")
    assert result.returncode == 1 and "error: deep/broken.glb:" in result.stderr
    assert sorted(path.relative_to(target).as_posix() for path in target.rglob("*.mp4")) == [
        "A_bvh.mp4",
        "a_mp4.mp4",
        "deep/&lt.mp4",
    ]
    page = (target / "avaport-report.html").read_text("utf-8")
    assert page.count("data:image/png") == 3 and "deep/&amp;lt.mp4" in page and page.count("verified ") == 3

    (folder / "deep" / "broken.glb").unlink()
    (folder / "A.bvh").write_text((folder / "A.bvh").read_text("utf-8") + "\n")
    (target / "a_mp4.mpegv.xml").unlink()
    assert api.batch(folder, target, jobs=1, tolerance=2).ok
    assert states(target) == {"A.bvh": "converted", "a.mp4": "converted", "deep/&lt.mp4": "unchanged"}


@pytest.mark.slow
def test_a_hang_or_a_crash_costs_one_file(library):
    folder, target = library("b.mp4", "d.mp4")
    for name in ("a.glb", "c.glb"):
        os.mkfifo(folder / name)  # opening it never returns
    before = set(psutil.Process().children())

    def crash_the_first_worker():
        wait_for(lambda: set(psutil.Process().children()) - before)
        (set(psutil.Process().children()) - before).pop().kill()

    threading.Thread(target=crash_the_first_worker).start()
    report = api.batch(folder, target, jobs=1, timeout=12, textures="none")
    assert "crashed" in report.failures[0] and "over 12 seconds" in report.failures[1]
    assert list(states(target).values()) == ["failed", "converted", "failed", "converted"]


@pytest.mark.slow
def test_a_killed_run_is_resumed(library):
    folder, target = library(*(f"{index}.mp4" for index in range(5)))
    command = [sys.executable, "-m", "avatar_addon", "batch", folder, "-o", target, "--jobs", "1", "--format", "blend"]
    with subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True) as first:
        wait_for((target / "1.blend").exists)
        os.killpg(first.pid, signal.SIGKILL)
    assert api.batch(folder, target, jobs=1, format="blend").ok
    assert (states(target)["0.mp4"], states(target)["4.mp4"]) == ("unchanged", "converted")
    assert not list(target.rglob(".avaport-*"))


@pytest.fixture
def cluster(tmp_path):
    """Starts a scheduler and workers on this machine. Gives its address and the workers' processes."""
    note, processes = tmp_path / "scheduler.json", []

    def start(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", note, *options]
        processes.append(subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, stderr=subprocess.DEVNULL))

    def with_workers(count, *options):
        start("scheduler", "--port", "0")
        for _ in range(count):
            start("worker", "--no-nanny", "--nthreads", "1", *options)
        with Client(scheduler_file=str(note), timeout=60) as client:
            client.wait_for_workers(count, timeout=60)
            return client.scheduler.address, processes[1:]

    yield with_workers
    for process in (process for process in processes if process.poll() is None):
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.slow
def test_a_cluster_loses_nothing_when_a_worker_is_killed(library, cluster):
    folder, target = library(*(f"{index}.mp4" for index in range(8)))
    address, (doomed, survivor) = cluster(2)

    def kill_one(label, _done):
        if label == "Converted 2 of 8" and doomed.poll() is None:
            os.killpg(doomed.pid, signal.SIGKILL)
            doomed.wait()

    assert api.batch(folder, target, scheduler=address, progress=kill_one).ok
    assert doomed.returncode == -signal.SIGKILL and not psutil.Process(survivor.pid).children()
    assert all(api.info(target / f"{index}.mp4").clips for index in range(8))


@pytest.mark.slow
def test_an_interrupt_stops_a_clusters_blenders(library, cluster):
    folder, target = library(*(f"{index}.mp4" for index in range(8)))
    address, (worker,) = cluster(1)

    def interrupt(label, _done):
        if label == "Converted 1 of 8":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.batch(folder, target, scheduler=address, progress=interrupt)
    assert not psutil.Process(worker.pid).children() and len(list(target.glob("*.mp4"))) <= 2


@pytest.mark.slow
def test_a_clusters_blenders_are_held_to_its_memory_limit(library, cluster):
    address, _workers = cluster(1, "--memory-limit", "200MiB")
    report = api.batch(*library("a.mp4"), scheduler=address, verify=True)  # verifying loads Blender
    assert "--memory-limit" in report.failures[0]


def test_an_output_from_before_is_named_when_its_source_fails(library):
    folder, target = library("a.mp4")
    assert api.batch(folder, target).ok
    (folder / "a.mp4").write_bytes(b"broken")
    assert not api.batch(folder, target).ok and "left from before" in (target / "avaport-report.html").read_text(
        "utf-8"
    )
