#!/usr/bin/env python3
"""Set up what is needed, then run the demo or the tests, or build the extension. Any Python 3.9 or newer will do."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from blender_scripts import wine

ROOT = Path(__file__).resolve().parent
BUILD, PACKAGE = ROOT / "build", ROOT / "avatar_addon"
PLAYER, KERNEL = PACKAGE / "player", PACKAGE / "kernel"
BLENDERS = {
    "4.2": ("3.11", ["bpy==4.2.*", "numpy==1.24.3"]),
    "4.5": ("3.11", ["bpy==4.5.*"]),
    "5.2": ("3.13", ["bpy==5.2.*"]),
}
BINARY_WHEELS = ("lxml==6.0.2", "pillow==13.0.0", "wasmtime==51.0.0")
DRACO_WHEEL = "DracoPy==2.2.0"
"""It has none for Windows on Arm."""
PURE_WHEELS = (
    "charset-normalizer==3.5.3",
    "cattrs==26.2.1",
    "attrs==26.1.0",
    "typing-extensions==4.16.0",
)
"""Blender's own builds have some of these, and those of Linux distributions do not."""
WHEEL_PLATFORMS = (
    "win_amd64",
    "win_arm64",
    "macosx_10_13_x86_64",
    "macosx_11_0_arm64",
    "manylinux2014_x86_64 manylinux_2_28_x86_64",
)
WHEEL_PYTHONS = ("3.11", "3.13")
WINDOWS_BLENDER = ("bpy==4.5.*", "numpy==1.26.4")
"""With the NumPy that Blender 4.5 ships, whose integers have 32 bits there."""
EXTRAS = ("scan", "speech", "serve")
WINDOWS_EXTRAS = ("speech", "serve")
EXTRAS_OF = {"scan": ["scan"], "speak": ["speech"], "render": ["speech"], "serve": ["serve", "speech"]}
LIBRARIES = "libx11-6 libxrender1 libxfixes3 libxi6 libxkbcommon0 libsm6 libgl1 libxxf86vm1 libgomp1"


def run(*command: str | Path, folder: Path = ROOT) -> None:
    if code := subprocess.run(command, cwd=folder, check=False).returncode:
        sys.exit(code)


def program(environment: Path, name: str = "python") -> Path:
    return environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name


def tools() -> Path:
    """A small environment with uv and pip, so that nothing is installed outside this folder."""
    folder = BUILD / "tools"
    if not program(folder, "uv").exists():
        run(sys.executable, "-m", "venv", "--clear", folder)
        run(program(folder), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv>=0.8,<1")
    return folder


def python_for(version: str) -> str:
    """uv finds or downloads it, but does not see the versions that pyenv holds and has not switched on."""
    versions = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    return str(max(versions.glob(f"{version}.*[0-9]/bin/python"), default=version))


def install(groups: tuple[str, ...], blender: Sequence[str], folder: Path, *where: str | Path) -> None:
    """Dependency groups and extras of pyproject.toml; "blender" is those packages and the extension's wheels.

    Each is marked as done in `folder`, or uv would install the mislabelled bpy 4 again.
    """
    project = ROOT / "pyproject.toml"
    recipe = project.read_text(encoding="utf-8") + str((BINARY_WHEELS, DRACO_WHEEL, PURE_WHEELS))
    for group in groups:
        mark = folder / f"{group}.installed"
        if mark.exists() and mark.read_text(encoding="utf-8") == recipe:
            continue
        print(f"Installing the {group} packages into {folder.relative_to(ROOT)}", file=sys.stderr)
        if group == "blender":
            what = [*blender, f"{DRACO_WHEEL}; platform_machine != 'ARM64'", *BINARY_WHEELS, *PURE_WHEELS]
        elif group in EXTRAS:
            what = ["-r", str(project), "--extra", group, *BINARY_WHEELS, *PURE_WHEELS]
        else:
            what = ["--group", group]
        run(program(tools(), "uv"), "pip", "install", "--quiet", *where, *what)
        mark.write_text(recipe, encoding="utf-8")


def environment(blender: str, *groups: str) -> Path:
    """The Python of an environment with bpy, the wheels and these dependency groups of pyproject.toml."""
    python, wanted = BLENDERS[blender]
    folder = BUILD / f"blender-{blender}"
    if not program(folder).exists():
        run(program(tools(), "uv"), "venv", "--quiet", "--clear", "--python", python_for(python), folder)
    install(("blender", "kernel", *groups), wanted, folder, "--python", program(folder))
    probe = subprocess.run(
        [program(folder), "-c", "import bpy, os; os._exit(0)"], capture_output=True, text=True, check=False
    )
    if probe.returncode:
        sys.exit(
            f"{probe.stderr.strip()[-300:]}\nBlender needs system libraries. On Debian or Ubuntu:\n"
            f"  sudo apt-get install {LIBRARIES}"
        )
    run(program(folder), KERNEL / "building.py")
    run(program(folder), KERNEL / "gathering.py")
    run(program(folder), PACKAGE / "humanoid" / "template" / "gathering.py", program(tools()))
    return program(folder)


def windows_environment(*groups: str) -> list[str | Path]:
    """The command of Windows' Python under Wine. The kernel and the data are the same everywhere, and built here."""
    folder = BUILD / "windows"
    windows = wine.Wine(folder)
    builder = environment("4.5")
    windows.enter()
    windows.set_up([builder, "-m", "ziglang"])
    platform = ["--python-platform", "windows", "--python-version", wine.PYTHON_VERSION, "--only-binary", ":all:"]
    install(("blender", *groups), WINDOWS_BLENDER, folder, "--target", windows.packages, *platform)
    for name in ("PYTHONPATH", "PYTHONPYCACHEPREFIX"):
        os.environ[name] = wine.drive_path(Path(os.environ[name]))
    return windows.python


def player(*, development: bool) -> None:
    """Fetch three.js and meshoptimizer's encoder, and with `development` the tools of the tests."""
    if not (npm := shutil.which("npm")):
        print("warning: npm was not found, so the browser viewer and meshopt's encoder are left out.", file=sys.stderr)
        return
    if development:
        run(npm, "install", "--silent", "--no-audit", "--no-fund", folder=PLAYER)
    run(npm, "run", "--silent", "vendor", folder=PLAYER)


def stage_wheels() -> list[Path]:
    folder, recipe = BUILD / "wheels", str((BINARY_WHEELS, DRACO_WHEEL, PURE_WHEELS, WHEEL_PLATFORMS, WHEEL_PYTHONS))
    mark = folder / "complete"
    if not mark.exists() or mark.read_text(encoding="utf-8") != recipe:
        shutil.rmtree(folder, ignore_errors=True)
        download: list[str | Path] = [
            program(tools()),
            "-m",
            "pip",
            "download",
            "--quiet",
            "--disable-pip-version-check",
            "--no-deps",
        ]
        download += ["--only-binary=:all:", "--dest", folder]
        run(*download, "--platform", "any", *PURE_WHEELS)
        for python in WHEEL_PYTHONS:
            for platform in WHEEL_PLATFORMS:
                run(
                    *download,
                    "--python-version",
                    python,
                    *(f"--platform={tag}" for tag in platform.split()),
                    *BINARY_WHEELS,
                    *([] if platform == "win_arm64" else [DRACO_WHEEL]),
                )
        mark.write_text(recipe, encoding="utf-8")
    return sorted(folder.glob("*.whl"))


def extension(blender: str) -> None:
    python, staged = environment(blender), BUILD / "extension"
    player(development=False)
    shutil.rmtree(staged, ignore_errors=True)
    shutil.copytree(PACKAGE, staged, ignore=shutil.ignore_patterns("node_modules", "__pycache__", ".*"))
    shutil.copy(ROOT / "LICENSE", staged)
    (staged / "wheels").mkdir()
    wheels = [f'"./wheels/{Path(shutil.copy(wheel, staged / "wheels")).name}"' for wheel in stage_wheels()]
    manifest = staged / "blender_manifest.toml"
    text = manifest.read_text(encoding="utf-8")
    manifest.write_text(re.sub(r"(?m)^wheels = \[\]", f"wheels = [{', '.join(wheels)}]", text), encoding="utf-8")
    builder, output = next(python.parents[1].rglob("blender_ext.py")), ROOT / "dist"
    output.mkdir(exist_ok=True)
    run(python, builder, "build", "--source-dir", staged, "--output-dir", output, "--split-platforms")
    for archive in sorted(output.glob("avaport-*.zip")):
        run(python, builder, "validate", archive)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--blender", choices=list(BLENDERS), default="4.5", help="the bpy to use (default: 4.5)")
    parser.add_argument("--windows", action="store_true", help="use Windows' Python and bpy 4.5, under Wine")
    parser.add_argument("task", choices=["demo", "test", "lint", "extension", "avaport", "script"])
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="for the demo, pytest, the command line or the script")
    arguments = parser.parse_args()
    blender, task, rest = arguments.blender, arguments.task, arguments.rest
    os.environ["PYTHONPATH"] = str(ROOT)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Without bytecode every process starts a second later. In build/ it litters nothing.
    os.environ["PYTHONPYCACHEPREFIX"] = str(BUILD / "bytecode")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if arguments.windows and (blender != "4.5" or task in {"lint", "extension"}):
        parser.error("--windows has bpy 4.5, and runs the demo, the tests, the command line and scripts")

    def python(*groups: str) -> list[str | Path]:
        if arguments.windows and os.name != "nt":
            return windows_environment(*groups)
        return [environment(blender, *groups)]

    if task == "demo":
        own = [] if rest else ["-o", str(ROOT / "demo")]
        run(*python(), "-m", "avatar_addon", "demo", *own, *rest, folder=Path.cwd())
    elif task == "avaport":
        if not ((PLAYER / "vendor").exists() and (KERNEL / "vendor" / "meshopt_encoder.wasm").exists()):
            player(development=False)
        run(*python(*EXTRAS_OF.get("".join(rest[:1]), [])), "-m", "avatar_addon", *rest, folder=Path.cwd())
    elif task == "test":
        player(development=True)
        extras = WINDOWS_EXTRAS if arguments.windows else EXTRAS if blender == "4.5" else ()
        run(*python("test", *extras), "-m", "pytest", "-n", "auto", "--maxprocesses=4", *rest)
    elif task == "script":
        player(development=True)
        run(*python("test", "scripts", *EXTRAS), *rest, folder=Path.cwd())
    elif task == "lint":
        folder = environment(blender, "test", "scripts", "lint", *EXTRAS).parents[1]
        for name, *options in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
            run(program(folder, name), *options)
        run(program(folder, "clang-format"), "--dry-run", "-Werror", *KERNEL.glob("*.cpp"), *KERNEL.glob("*/*.h"))
        run(program(folder), KERNEL / "building.py", "-Werror")
        player(development=True)
        run(shutil.which("npm") or sys.exit("Linting the player needs npm."), "run", "--silent", "lint", folder=PLAYER)
    else:
        extension(blender)


if __name__ == "__main__":
    main()
