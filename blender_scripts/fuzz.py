"""Fuzz one of our readers with atheris: `fuzz.py READER SECONDS`. Findings are written to the working folder."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["avatar_addon.codec", "avatar_addon.formats"]):
    from addon_tests.support import fuzzing

_MOST_MEGABYTES, _MOST_SECONDS_AN_INPUT = 2048, 20


def main(reader: str, seconds: str) -> None:
    read, seed = fuzzing.READERS[reader]()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "seed").write_bytes(seed)
        limits = f"-max_total_time={seconds}", f"-rss_limit_mb={_MOST_MEGABYTES}", f"-timeout={_MOST_SECONDS_AN_INPUT}"
        atheris.Setup(
            [sys.argv[0], folder, f"-artifact_prefix={reader}-", *limits], lambda data: fuzzing.attempt(read, data)
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
