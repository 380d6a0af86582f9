"""Convert a tree of files, in several Blenders at once, and redo only what has changed or failed."""

import json
import logging
import math
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status, Steps
from ..batch import report_page
from ..batch.ledger import Ledger
from ..batch.pools import Outcome, Task, pool_for
from ..pipeline import registry, targets

REPORT_NAME = "avaport-report"
_MOST_JOBS = 8


def batch(
    report: Report,
    settings: Settings,
    folder: Path,
    target: Path,
    format: str = "mp4",
    jobs: int | None = None,
    timeout: float | None = None,
    verify: bool = False,
    scheduler: str | None = None,
) -> Steps[None]:
    suffix = "." + format.lower().removeprefix(".")
    _check(settings, folder, target, suffix, jobs, timeout, verify)
    folder, target = folder.resolve(), target.resolve()
    if settings.profile and Path(settings.profile).is_file():
        settings = replace(settings, profile=str(Path(settings.profile).resolve()))  # a cluster works elsewhere
    names = _output_names(_find_sources(folder, target), suffix, settings.lods)
    registry.refuse_inapplicable(settings, list(names), as_input=True)
    ledger, earlier_drafts = Ledger(target, settings, verify), files.find_drafts(target)
    outcomes: dict[Path, Outcome] = {}
    tasks: dict[Path, Task] = {}
    for name, output in names.items():
        yield Status("Looking for changes", (len(outcomes) + len(tasks)) / len(names))
        task = Task(folder / name, target / output, settings, verify, timeout)
        if done := ledger.finished(task):
            outcomes[name] = done
        else:
            tasks[name] = replace(task, settings=replace(settings, force=settings.force or ledger.claim(task)))
    with pool_for(min(len(tasks), jobs or min(_MOST_JOBS, os.cpu_count() or 1)), scheduler) as pool:
        for finished in pool.work(tasks):
            for name, outcome in finished:
                outcomes[name] = outcome
                if not outcome.report.ok and not outcome.report.files and tasks[name].target.exists():
                    outcome.report.warn(f'"{names[name].as_posix()}" is left from before, and may be out of date.')
                if outcome.traceback:
                    logging.getLogger("avaport").error("%s: %s", name, outcome.traceback)
                ledger.record(tasks[name], outcome)
            yield Status(f"Converted {len(outcomes)} of {len(names)}", len(outcomes) / len(names))
    for drafts in earlier_drafts:
        files.remove_if_abandoned(drafts)
    _write_reports(report, target, {name: outcomes[name] for name in names}, set(tasks))


def _check(
    settings: Settings, folder: Path, target: Path, suffix: str, jobs: int | None, timeout: float | None, verify: bool
) -> None:
    targets.check_target(Path(os.devnull, f"avatar{suffix}"), [], settings)
    if jobs is not None and not 1 <= jobs <= 256:
        raise SettingsError(f"The number of jobs must be from 1 to 256, not {jobs}.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise SettingsError(f"The timeout must be a number of seconds above 0, not {timeout:g}.")
    if verify and not registry.WRITTEN[suffix].is_avatar_file:
        raise SettingsError("Only .mp4 files can be verified; drop --verify, or --format.")
    if not folder.is_dir():
        raise AvaportError(f'"{folder}" is no folder; check the path, or use convert for one file.')
    if target.exists() and target.samefile(folder):
        raise SettingsError(f'"{target}" is the folder to convert; choose another for the results.')


def _find_sources(folder: Path, target: Path) -> list[Path]:
    """Relative to `folder`. Hidden files and the results themselves are passed over."""
    found = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and Path(place, name) != target]
        paths = (Path(place, name) for name in names if not name.startswith("."))
        found += [path.relative_to(folder) for path in paths if registry.format_of(path)]
    if not found:
        raise AvaportError(f'"{folder}" holds no file that Avaport reads ({", ".join(registry.READ)}); check the path.')
    return sorted(found)


def _output_names(found: list[Path], suffix: str, levels: int) -> dict[Path, Path]:
    """Inputs that share a stem keep their type in their name. Case does not tell names apart on every disk."""
    stems, taken, names = Counter(str(path.with_suffix("")).casefold() for path in found), set[str](), {}
    for path in sorted(found, key=lambda path: stems[str(path.with_suffix("")).casefold()]):
        stem = (
            path.stem if stems[str(path.with_suffix("")).casefold()] == 1 else f"{path.stem}_{path.suffix[1:].lower()}"
        )
        while taken & (
            outputs := {str(level).casefold() for level in targets.level_paths(path.with_name(stem + suffix), levels)}
        ):
            stem += "_"
        names[path] = path.with_name(stem + suffix)
        taken |= outputs
    return dict(sorted(names.items()))


def _write_reports(report: Report, target: Path, outcomes: dict[Path, Outcome], fresh: set[Path]) -> None:
    rows = []
    for name, outcome in outcomes.items():
        state = "failed" if not outcome.report.ok else "converted" if name in fresh else "unchanged"
        rows.append({"source": name.as_posix(), "state": state, "seconds": outcome.seconds, **outcome.report.as_dict()})
        for failure in outcome.report.failures:
            report.fail(f"{name.as_posix()}: {failure}")
    counts = {state: sum(row["state"] == state for row in rows) for state in ("converted", "unchanged", "failed")}
    report.name, report.contents = "Batch", counts
    if warned := sum(bool(outcome.report.warnings) for outcome in outcomes.values()):
        report.warn(f"{warned} of {len(rows)} files have warnings; see {REPORT_NAME}.html.")
    with files.writing(target, report.files) as drafts:
        drafts.write(target / f"{REPORT_NAME}.json", json.dumps({**counts, "files": rows}, indent=1).encode())
        drafts.write(target / f"{REPORT_NAME}.html", report_page.page(outcomes, counts, target))
