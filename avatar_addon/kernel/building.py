"""Compile the kernel with the `ziglang` package. This file needs only the standard library, and runs by itself."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
BINARY = FOLDER / "kernel.wasm"
PLAYERS_BINARY = FOLDER.parent / "player" / "decoder" / "kernel.wasm"
_STAMP = FOLDER / "kernel.stamp"
"""Holds the digest of the sources that the binaries were built from."""
_FLAGS = (
    "-target wasm32-freestanding -std=c++20 -nostdlib -nostdinc++ -fno-exceptions -fno-rtti -fwrapv "
    "-fno-strict-aliasing -mbulk-memory -mnontrapping-fptoint -Wall -Wextra -Wl,--no-entry -Wl,-z,stack-size=65536 -s"
)
_STRUCTS_AS_VALUES = "-mmultivalue -Xclang -target-abi -Xclang experimental-mv"
"""Small structs are passed without going through memory, which takes less code. No export has one."""
_BUILDS = {BINARY: "-O2 -msimd128", PLAYERS_BINARY: f"-Os -DPLAYER=1 {_STRUCTS_AS_VALUES}"}
"""The add-on's is built for speed. The player's is downloaded, so it is built for size, without the encoders."""


def sources() -> list[Path]:
    return sorted([*FOLDER.glob("*.cpp"), *FOLDER.glob("*/*.h")])


def _digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in [Path(__file__), *sources()])).hexdigest()


def is_current() -> bool:
    return all(path.exists() for path in (_STAMP, *_BUILDS)) and _STAMP.read_text("ascii") == _digest()


def build(*more_flags: str) -> None:
    for binary, flags in _BUILDS.items():
        draft = binary.with_name(f".{os.getpid()}.wasm")  # another process may be reading or building it
        options = [*_FLAGS.split(), *flags.split(), *more_flags]
        subprocess.run(
            [sys.executable, "-m", "ziglang", "c++", *options, "kernel.cpp", "-o", draft], cwd=FOLDER, check=True
        )
        draft.replace(binary)
    _STAMP.write_text(_digest(), "ascii")


if __name__ == "__main__" and (sys.argv[1:] or not is_current()):
    build(*sys.argv[1:])
