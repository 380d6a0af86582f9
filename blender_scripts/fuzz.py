"""Fuzz our readers with atheris: `fuzz.py [READER ...] [--cases N] [--seconds S]`.

Each reader gets a process of its own, and stops at whichever bound comes first. Findings go to the working folder.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["avatar_addon.formats", "avatar_addon.codec"]):
    from addon_tests.support import fuzzing

_MOST_MEGABYTES, _MOST_SECONDS_AN_INPUT = 2048, 20


def fuzz(reader: str, cases: int, seconds: int) -> None:
    read, seed = fuzzing.READERS[reader]()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "seed").write_bytes(seed)
        bounds = [f"-runs={cases}", f"-max_total_time={seconds}", "-print_final_stats=1", "-seed=1"]
        caps = [f"-rss_limit_mb={_MOST_MEGABYTES}", f"-timeout={_MOST_SECONDS_AN_INPUT}"]
        arguments = [sys.argv[0], folder, f"-artifact_prefix={reader}-", *bounds, *caps]
        atheris.Setup(arguments, atheris.instrument_func(lambda data: fuzzing.attempt(read, data)))
        atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", help=f"of {', '.join(fuzzing.READERS)}")
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=7200)
    parser.add_argument("--here", action="store_true", help="fuzz one reader in this process")
    options, failed = parser.parse_args(), False
    if options.here:
        fuzz(options.readers[0], options.cases, options.seconds)
    for reader in options.readers or fuzzing.READERS:
        bounds = [f"--cases={options.cases}", f"--seconds={options.seconds}"]
        command = [sys.executable, __file__, reader, "--here", *bounds]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        stats = dict(re.findall(r"stat::(\w+): +(\d+)", result.stderr))
        cases, failed = int(stats.get("number_of_executed_units", 0)), failed or bool(result.returncode)
        print(f"| {reader} | {cases:,} | {stats.get('peak_rss_mb')} MB |", flush=True)
        if result.returncode:
            print((result.stdout + result.stderr[-600:])[-3000:], flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
