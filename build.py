#!/usr/bin/env python3
"""Set up what is needed, then run the demo or the tests, or build the extension. Any Python 3.9 or newer will do."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BUILD, PACKAGE = ROOT / "build", ROOT / "avatar_addon"
PLAYER, KERNEL = PACKAGE / "player", PACKAGE / "kernel"
BLENDERS = {
    "4.2": ("3.11", ["bpy==4.2.*", "numpy==1.24.3"]),
    "4.5": ("3.11", ["bpy==4.5.*"]),
    "5.2": ("3.13", ["bpy==5.2.*"]),
}
BINARY_WHEELS = ("lxml==6.0.2", "pillow==13.0.0", "wasmtime==51.0.0")
PURE_WHEELS = (
    "charset-normalizer==3.5.3",
    "c3d==0.6.0",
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
EXTRAS = ("scan", "speech", "serve")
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


def environment(blender: str, *groups: str) -> Path:
    """The Python of an environment with bpy, the wheels and these dependency groups of pyproject.toml."""
    (python, wanted), folder = BLENDERS[blender], BUILD / f"blender-{blender}"
    uv, recipe = program(tools(), "uv"), (ROOT / "pyproject.toml").read_text() + str(BINARY_WHEELS + PURE_WHEELS)
    if not program(folder).exists():
        run(uv, "venv", "--quiet", "--clear", "--python", python_for(python), folder)
    for group in ("blender", "kernel", *groups):  # marked as done, or uv would install the mislabelled bpy 4 again
        mark = folder / f"{group}.installed"
        if not mark.exists() or mark.read_text() != recipe:
            print(f"Installing the {group} packages into {folder.relative_to(ROOT)}", file=sys.stderr)
            what = [*wanted, *BINARY_WHEELS, *PURE_WHEELS] if group == "blender" else ["--group", group]
            if group in EXTRAS:  # bpy 4 needs NumPy 1
                what = ["-r", str(ROOT / "pyproject.toml"), "--extra", group, *["numpy<2"] * (python == "3.11")]
            run(uv, "pip", "install", "--quiet", "--python", program(folder), *what)
            mark.write_text(recipe)
    probe = subprocess.run(
        [program(folder), "-c", "import bpy, os; os._exit(0)"], capture_output=True, text=True, check=False
    )
    if probe.returncode:
        sys.exit(
            f"{probe.stderr.strip()[-300:]}\nBlender needs system libraries. On Debian or Ubuntu:\n"
            f"  sudo apt-get install {LIBRARIES}"
        )
    run(program(folder), KERNEL / "building.py")
    run(program(folder), PACKAGE / "create" / "characters" / "gathering.py", program(tools()))
    return program(folder)


def player(*, development: bool) -> None:
    """Fetch three.js for the viewer, and with `development` the tools of the tests."""
    if not (npm := shutil.which("npm")):
        print("warning: npm was not found, so the browser viewer is left out.", file=sys.stderr)
        return
    if development:
        run(npm, "install", "--silent", "--no-audit", "--no-fund", folder=PLAYER)
    run(npm, "run", "--silent", "vendor", folder=PLAYER)


def stage_wheels() -> list[Path]:
    folder, recipe = BUILD / "wheels", str((BINARY_WHEELS, PURE_WHEELS, WHEEL_PLATFORMS, WHEEL_PYTHONS))
    mark = folder / "complete"
    if not mark.exists() or mark.read_text() != recipe:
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
                )
        mark.write_text(recipe)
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
    manifest.write_text(re.sub(r"(?m)^wheels = \[\]", f"wheels = [{', '.join(wheels)}]", manifest.read_text()))
    builder, output = next(python.parents[1].rglob("blender_ext.py")), ROOT / "dist"
    output.mkdir(exist_ok=True)
    run(python, builder, "build", "--source-dir", staged, "--output-dir", output, "--split-platforms")
    for archive in sorted(output.glob("avaport-*.zip")):
        run(python, builder, "validate", archive)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--blender", choices=list(BLENDERS), default="4.5", help="the bpy to use (default: 4.5)")
    parser.add_argument("task", choices=["demo", "test", "lint", "extension", "avaport", "script"])
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="for the demo, pytest, the command line or the script")
    arguments = parser.parse_args()
    blender, task, rest = arguments.blender, arguments.task, arguments.rest
    os.environ["PYTHONPATH"] = str(ROOT)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Without bytecode every process starts a second later. In build/ it litters nothing.
    os.environ["PYTHONPYCACHEPREFIX"] = str(BUILD / "bytecode")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if task == "demo":
        own = [] if rest else ["-o", str(ROOT / "demo"), "--force"]
        run(environment(blender), "-m", "avatar_addon", "demo", *own, *rest, folder=Path.cwd())
    elif task == "avaport":
        if rest[:1] in (["view"], ["serve"]) and not (PLAYER / "vendor").exists():
            player(development=False)
        run(environment(blender, *EXTRAS_OF.get("".join(rest[:1]), [])), "-m", "avatar_addon", *rest, folder=Path.cwd())
    elif task == "test":
        player(development=True)
        extras = EXTRAS if blender == "4.5" else ()
        run(environment(blender, "test", *extras), "-m", "pytest", "-n", "auto", "--maxprocesses=4", *rest)
    elif task == "script":
        player(development=True)
        run(environment(blender, "test", "scripts", *EXTRAS), *rest, folder=Path.cwd())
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
