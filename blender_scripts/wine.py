"""Windows' own Python under Wine, for `build.py --windows`. Like that file, this needs only the standard library.

Python and Node are conda-forge's builds for Windows, and the packages are Windows' wheels.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

PYTHON_VERSION = "3.11"
_PROGRAMS = (f"python={PYTHON_VERSION}", "nodejs=20")
_TOOLS = {"wine": "sudo apt-get install wine wine64", "micromamba": "https://mamba.readthedocs.io"}

# wasmtime takes its random numbers from a library that Wine 8 lacks.
_RANDOM_LIBRARY = "bcryptprimitives.dll"
_RANDOM_EXPORT = "ProcessPrng=advapi32.SystemFunction036"
# Under Wine, Python cannot start when its output goes straight to a file.
_THROUGH_PIPES = 'set -o pipefail; { "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat'


class Wine:
    """A Windows of its own, all inside one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._programs = folder / "python"
        self._prefix = folder / "prefix"
        self.packages = self._programs / "Lib" / "site-packages"

    @property
    def python(self) -> list[str | Path]:
        """The command that starts it."""
        command: list[str | Path] = ["wine", self._programs / "python.exe"]
        if sys.stdout.isatty() and sys.stderr.isatty():
            return command
        return ["bash", "-c", _THROUGH_PIPES, "bash", *command]

    def enter(self) -> None:
        """Set the variables under which `python` runs."""
        os.environ["WINEPREFIX"] = str(self._prefix)
        os.environ["WINEDEBUG"] = "-all"
        # No offers to install .NET and a browser; and Microsoft's C runtime, since Wine's lacks functions.
        os.environ["WINEDLLOVERRIDES"] = "mscoree,mshtml=;ucrtbase=n,b"
        os.environ["WINEPATH"] = ";".join(map(drive_path, (self._programs, self._programs / "Library" / "bin")))
        os.environ["LC_ALL"] = "C.UTF-8"  # Wine spells the names of files in this locale's encoding

    def set_up(self, zig: list[str | Path]) -> None:
        """`zig` is the command of that compiler."""
        for tool, source in _TOOLS.items():
            if not shutil.which(tool):
                sys.exit(f"Running Windows' Python needs {tool}: {source}")
        mark = self._folder / "programs.installed"
        if mark.exists() and mark.read_text(encoding="utf-8") == str(_PROGRAMS):
            return
        print(f"Setting Wine up in {self._folder}", file=sys.stderr)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--platform", "win-64", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", str(self._programs), *_PROGRAMS], check=True)
        subprocess.run(["wine", "winecfg", "-v", "win10"], check=True)
        subprocess.run(["wineserver", "--wait"], check=True)
        self._add_random_numbers(zig)
        mark.write_text(str(_PROGRAMS), encoding="utf-8")

    def _add_random_numbers(self, zig: list[str | Path]) -> None:
        library = self._prefix / "drive_c" / "windows" / "system32" / _RANDOM_LIBRARY
        if library.exists():
            return
        # The library only forwards one call, but a linker wants an object all the same.
        source = self._folder / "empty.c"
        compiled = source.with_suffix(".obj")
        source.touch()
        subprocess.run([*zig, "cc", "-target", "x86_64-windows-gnu", "-c", source, "-o", compiled], check=True)
        options = ["-dll", "-noentry", "-noimplib", f"-export:{_RANDOM_EXPORT}", f"-out:{library}"]
        subprocess.run([*zig, "lld-link", *options, compiled], check=True)


def drive_path(path: Path) -> str:
    """What Windows calls a path of this system."""
    return "Z:" + str(path).replace("/", "\\")
