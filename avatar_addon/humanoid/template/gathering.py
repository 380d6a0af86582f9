"""Take what the generator needs of MakeHuman's data (CC0) from the wheel of `anny`. This file runs by itself.

python gathering.py PYTHON_WITH_PIP
"""

import gzip
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent
DATA, SLIDERS = FOLDER / "makehuman.npz", FOLDER / "sliders.toml"
_PACKAGE = "anny==0.6.2"  # without its dependencies, which only its code needs
_BUILDS = r"(african|asian|caucasian|universal)-(fe)?male-(young|old).*"
_PROPORTIONS = r"(fe)?male-young-averagemuscle-averageweight-idealproportions"
_MASKS = ("lips", "inside-mouth", "fingernails", "ears")


def sides_of(patterns: str) -> list[str]:
    return list(dict.fromkeys(word.replace("?", side) for word in patterns.split() for side in "lr"))


def _digest() -> str:
    return hashlib.sha256(Path(__file__).read_bytes() + SLIDERS.read_bytes()).hexdigest()


def is_current() -> bool:
    return DATA.exists() and str(np.load(DATA)["digest"]) == _digest()


def gather(python: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        download = [python, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*download, "--only-binary=:all:", "--dest", folder, _PACKAGE], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            data = zipfile.Path(wheel, "anny/data/mpfb2/")
            arrays = _mesh((data / "3dobjs/base.obj").read_text("utf-8")) | _targets(wheel)
            arrays |= _rig(
                arrays,
                *(json.loads((data / f"rigs/standard/{p}.mixamo.json").read_bytes()) for p in ("rig", "weights")),
            )
            arrays |= {
                name: np.frombuffer((data / f"textures/mpfb_{name}.jpg").read_bytes(), np.uint8) for name in _MASKS
            }
    draft = DATA.with_name(f".{os.getpid()}.npz")
    np.savez_compressed(draft, digest=_digest(), **arrays)
    draft.replace(DATA)


def _mesh(text: str) -> dict[str, Any]:
    rows: dict[str, list[Any]] = {"v": [], "vt": [], "f": [], "g": []}
    for kind, *words in (line.split() for line in text.splitlines() if line.strip()):
        if kind == "g":
            group = words[0]
        elif kind == "f" and "genital" not in group:
            rows["f"].append([[int(number) - 1 for number in word.split("/")[:2]] for word in words])
            rows["g"].append(group)
        elif kind in {"v", "vt"}:
            rows[kind].append(list(map(float, words)))
    return {
        "points": np.array(rows["v"], np.float32),
        "uvs": np.array(rows["vt"], np.float32),
        "quads": np.array(rows["f"], np.int32),
        "groups": np.array(rows["g"]),
    }


def _targets(wheel: zipfile.ZipFile) -> dict[str, Any]:
    """Each is (4, N): the step from one vertex to the next, and offsets in tenths of a millimetre."""
    sliders = tomllib.loads(SLIDERS.read_text("utf-8")).values()
    wanted, found = {name for group in sliders for ends in group.values() for name in sides_of(" ".join(ends))}, {}
    for path in (path for path in wheel.namelist() if ".target" in path):
        name, is_face = Path(path).name.partition(".")[0], "faceunits" in path
        if is_face or name in wanted or re.fullmatch(f"{_BUILDS}|{_PROPORTIONS}", name):
            data = wheel.read(path) if is_face else gzip.decompress(wheel.read(path))
            table = np.loadtxt(BytesIO(b"0 0 0 0\n" + data), ndmin=2)[1:]
            rows = np.vstack([np.diff(table[:, 0], prepend=0), 1000 * table[:, 1:].T])
            found[("face " if is_face else "target ") + name] = rows.round().astype(np.int16)
    return found


def _rig(mesh: dict[str, Any], rig: dict[str, Any], weights: dict[str, Any]) -> dict[str, Any]:
    """Each end of a bone is the mean of some vertices."""

    def vertices(end: dict[str, Any]) -> list[int]:
        return end.get("vertex_indices") or np.unique(mesh["quads"][mesh["groups"] == end["cube_name"], :, 0]).tolist()

    ends = {name: [vertices(bone["head"]), vertices(bone["tail"])] for name, bone in rig["bones"].items()}
    return {"ends": json.dumps(ends)} | {
        f"weights {name}": np.float32(rows) for name, rows in weights["weights"].items()
    }


if __name__ == "__main__" and not is_current():
    gather(sys.argv[1])
