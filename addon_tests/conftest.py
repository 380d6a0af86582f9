import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from addon_tests.support.corpus import SHARED
from avatar_addon import api, cli
from avatar_addon.create.sample import sample_avatar
from avatar_addon.jobs.worker import Worker

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever modules are loaded, and that varies with the workers' shares.
providers._get_local_constants = Constants
ROOT = Path(__file__).parents[1]


def pytest_collection_modifyitems(config, items):
    """A test for another system or Blender is left out. Only one that lacks something to run with is skipped."""
    foreign = [item for item in items if not all(mark.args[0] for mark in item.iter_markers("applies_if"))]
    config.hook.pytest_deselected(items=foreign)
    items[:] = [item for item in items if item not in foreign]
    for item in items:
        if item.get_closest_marker("corpus") and not (SHARED / "corpus").is_dir():
            item.add_marker(pytest.mark.skip(reason="../shared is not there"))


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("AVAPORT_NO_SKIPS") and terminal and terminal.stats.get("skipped"):
        terminal.write_line("\nTests were skipped, and AVAPORT_NO_SKIPS makes that a failure.", red=True)
        session.exitstatus = session.config.exit_status = int(pytest.ExitCode.TESTS_FAILED)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Blender's module can crash or hang while Python shuts down."""
    if "bpy" in sys.modules and not hasattr(config, "workerinput"):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(getattr(config, "exit_status", 1))


@pytest.fixture(autouse=True)
def empty_home(tmp_path_factory, monkeypatch):
    """So that the profiles and worlds of whoever runs the tests play no part."""
    monkeypatch.setenv("AVAPORT_HOME", str(tmp_path_factory.getbasetemp() / "home"))


@pytest.fixture(scope="session")
def sample():
    return sample_avatar()


@pytest.fixture
def scene():
    """An empty Blender scene at 24 fps."""
    import bpy

    bpy.ops.wm.read_factory_settings(use_empty=True)
    return bpy.context.scene


@pytest.fixture(scope="session")
def avaport_process():
    """Runs the command line in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "avatar_addon", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False, **options)

    return run


@pytest.fixture
def avaport(capfd):
    """Runs the command line in this process, which saves starting Blender. The open scene may be discarded."""

    def run(*arguments, cwd="."):
        capfd.readouterr()
        with chdir(cwd), redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):
            code = cli.main(list(map(str, arguments)))
        printed = (text.replace(os.linesep, "\n") for text in capfd.readouterr())
        return subprocess.CompletedProcess(arguments, code, *printed)

    return run


@pytest.fixture(scope="session", autouse=True)
def one_second_blender():
    """The API starts a Blender for each call, and the tests of one process share it."""

    class Lasting(Worker):
        def __exit__(self, *_error):
            pass

    worker = Lasting()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "_Worker", lambda: worker)
        yield
    worker.close()


@pytest.fixture(scope="session")
def corpus_mp4(tmp_path_factory, avaport_process):
    """Gives a source's MP4 at the default settings, which is made once for all test processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "corpus"

    def made(source):
        target = folder / f"{source.stem}.mp4"
        if not target.exists():
            result = avaport_process("convert", source, "-o", target)
            assert result.returncode == 0, result.stderr
        return target

    return made
