"""The command line from a clone: `blender --background --python blender_scripts/avaport.py -- ARGUMENTS`."""

import importlib.util
import os
import platform
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_SYSTEMS = {"win32": "win_", "darwin": "macosx"}


def _use_staged_lxml() -> bool:
    """Blender has no lxml of its own."""
    python, system = "cp{}{}".format(*sys.version_info[:2]), _SYSTEMS.get(sys.platform, "manylinux")
    wheels = sorted(ROOT.glob(f"build/wheels/*/lxml-*-{python}-*{system}*.whl"), reverse=True)
    machines = platform.machine().lower(), "universal2"
    if not (wheel := next((wheel for wheel in wheels if wheel.stem.endswith(machines)), None)):
        return False
    unpacked = wheel.with_suffix("")
    if not unpacked.exists():
        draft = wheel.with_name(f"draft-{os.getpid()}")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(draft)
        if not unpacked.exists():
            draft.rename(unpacked)
    sys.path.append(str(unpacked))
    return True


def main() -> None:
    if not importlib.util.find_spec("lxml") and not _use_staged_lxml():
        print(
            f'error: This Blender has no lxml. Run "python {ROOT / "build.py"} extension" once to fetch it.',
            file=sys.stderr,
        )
        sys.stderr.flush()
        os._exit(1)  # Blender would exit with 0
    sys.path.insert(0, str(ROOT))
    from avatar_addon.cli import run

    run(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else ["--help"])


if __name__ == "__main__":
    main()
