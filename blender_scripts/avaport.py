"""The command line from a clone: `blender --background --python blender_scripts/avaport.py -- ARGUMENTS`."""

import importlib.util
import os
import platform
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_LIBRARIES = ("lxml", "charset_normalizer", "cattrs", "wasmtime")
_SYSTEMS = {"win32": "win_", "darwin": "macosx"}


def _use_staged_wheels() -> bool:
    """They are unpacked together into one folder, as Blender does for an extension."""
    folder, python = ROOT / "build" / "wheels", "cp{}{}".format(*sys.version_info[:2])
    system = _SYSTEMS.get(sys.platform, "manylinux")
    compiled = [wheel for tag in (python, "py3") for wheel in folder.glob(f"*-{tag}-*{system}*.whl")]
    wheels = [wheel for wheel in compiled if wheel.stem.endswith((platform.machine().lower(), "universal2"))]
    if not wheels:
        return False
    unpacked = folder / python
    if not unpacked.exists():
        draft = folder / f"draft-{os.getpid()}"
        for wheel in (*wheels, *folder.glob("*-none-any.whl")):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(draft)
        if not unpacked.exists():
            draft.rename(unpacked)
    sys.path.append(str(unpacked))
    return True


def main() -> None:
    if not all(map(importlib.util.find_spec, _LIBRARIES)) and not _use_staged_wheels():
        print(
            f'error: This Blender lacks libraries. Run "python {ROOT / "build.py"} extension" once to fetch them.',
            file=sys.stderr,
        )
        sys.stderr.flush()
        os._exit(1)  # Blender would exit with 0
    sys.path.insert(0, str(ROOT))
    from avatar_addon.cli import run

    run(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else ["--help"])


if __name__ == "__main__":
    main()
