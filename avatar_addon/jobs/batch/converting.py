"""Convert a tree of files, in several Blenders at once, and redo only what has changed or failed."""

import json
import logging
import math
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...core import drafts, paths
from ...core.errors import AvaportError, SettingsError
from ...core.options import OPTIONS, Settings
from ...core.report import Report
from ...core.steps import Status, Steps
from .. import process
from ..outputs.destination import Destination
from ..outputs.records import Records
from ..pipeline import registry, sidecars, targets
from . import report_page
from .ledger import Ledger
from .pools import Outcome, Task, pool_for

REPORT_NAME = "avaport-report"
_MOST_JOBS = 8


def convert_tree(
    report: Report,
    settings: Settings,
    folder: Path,
    target: Path,
    *,
    format: str,
    jobs: int | None,
    timeout: float | None,
    verify: bool,
    scheduler: str | None,
) -> Steps[None]:
    suffix = "." + format.lower().removeprefix(".")
    _check(settings, folder, target, suffix, jobs, timeout, verify)
    folder = paths.unlimited(paths.whole(folder))
    target = paths.unlimited(paths.whole(target))
    if settings.profile and Path(settings.profile).is_file():
        settings = replace(settings, profile=str(Path(settings.profile).resolve()))  # a cluster works elsewhere
    sources = _find_sources(folder, target)
    registry.refuse_inapplicable(settings, sources, as_input=True)
    report.used_options.update(OPTIONS)  # each file's own report names those that it had no use for
    ledger = Ledger(folder, target, settings)
    table = Destination(target / f"{REPORT_NAME}.json", force=settings.force, home=target)
    page = table.path.with_suffix(".html")

    def is_free(name: Path) -> bool:
        ledger.adopt(target / name, table.path, page)
        return settings.force or _is_free(target / name, target, settings.lods)

    names = _output_names(sources, suffix, settings.lods, is_free, report)
    table.check(page)
    earlier_scratches = drafts.find_scratches(target)
    outcomes: dict[Path, Outcome] = {}
    tasks: dict[Path, Task] = {}
    for name, output in names.items():
        yield Status("Looking for changes", (len(outcomes) + len(tasks)) / len(names))
        task = Task(folder / name, target / output, target, settings, verify, timeout)
        if done := ledger.finished(task):
            outcomes[name] = done
        else:
            tasks[name] = task
    worker_count = min(len(tasks), jobs or min(_MOST_JOBS, os.cpu_count() or 1))
    with process.unwinding(), pool_for(worker_count, scheduler) as pool:
        for finished in pool.work(tasks):
            for name, outcome in finished:
                if not outcome.report.ok and not outcome.report.files and tasks[name].target.exists():
                    outcome.report.warn(f'"{names[name].as_posix()}" is left from before, and may be out of date.')
                if outcome.traceback:
                    logging.getLogger("avaport").error("%s: %s", name, outcome.traceback)
                outcomes[name] = outcome.shareable(folder, target)
                ledger.record(tasks[name], outcomes[name])
            yield Status(f"Converted {len(outcomes)} of {len(names)}", len(outcomes) / len(names))
    for scratch in earlier_scratches:
        drafts.remove_if_abandoned(scratch)
    _write_reports(report, table, page, {name: outcomes[name] for name in names}, set(tasks))


def _check(
    settings: Settings, folder: Path, target: Path, suffix: str, jobs: int | None, timeout: float | None, verify: bool
) -> None:
    targets.check_settings(Path(f"avatar{suffix}"), settings)
    if jobs is not None and not 1 <= jobs <= 256:
        raise SettingsError(f"The number of jobs must be from 1 to 256, not {jobs}.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise SettingsError(f"The timeout must be a number of seconds above 0, not {timeout:g}.")
    if verify and not registry.WRITTEN[suffix].is_avatar_file:
        raise SettingsError("Only .mp4 files can be verified; drop --verify, or --format.")
    if not folder.is_dir():
        raise AvaportError(f'"{folder}" is no folder; check the path, or use convert for one file.')
    if paths.are_same(target, folder):
        raise SettingsError(f'"{target}" is the folder to convert; choose another for the results.')


def _find_sources(folder: Path, target: Path) -> list[Path]:
    """Relative to `folder`. Hidden files and the results themselves are passed over."""
    found = []
    for place, folders, names in os.walk(folder):
        folders[:] = [
            name for name in folders if not name.startswith(".") and not paths.are_same(Path(place, name), target)
        ]
        visible = (Path(place, name) for name in names if not name.startswith("."))
        found += [path.relative_to(folder) for path in visible if registry.format_of(path)]
    if not found:
        raise AvaportError(f'"{folder}" holds no file that Avaport reads ({", ".join(registry.READ)}); check the path.')
    mixed = [path for path in found if any(paths.are_same(target / above, folder) for above in path.parents)]
    if mixed:
        raise SettingsError(
            f'The result of "{mixed[0]}" would land among the inputs in "{folder}"; choose another folder for results.'
        )
    return sorted(found)


def _is_free(result: Path, home: Path, levels: int) -> bool:
    """A sidecar that has no avatar beside it is someone's own, unless that avatar was ours."""
    every = targets.level_paths(result, levels)
    if registry.format_of(result) is registry.AVATAR_FILE:
        strangers = (path for path in every if not Records(home).knows(path))
        if any(map(sidecars.find_beside, strangers)):
            return False
    return Destination(result, home=home).is_free(*every)


def _output_names(
    sources: list[Path], suffix: str, levels: int, is_free: Callable[[Path], bool], report: Report
) -> dict[Path, Path]:
    """Inputs that share a stem keep their type in their name. Case does not tell names apart on every disk."""
    stem_counts = Counter(_folded_stem(path) for path in sources)
    taken: set[str] = set()
    names = {}
    for path in sorted(sources, key=lambda path: stem_counts[_folded_stem(path)]):
        is_alone = stem_counts[_folded_stem(path)] == 1
        name = path.with_name((path.stem if is_alone else f"{path.stem}_{path.suffix[1:].lower()}") + suffix)
        obstacles = []
        while True:
            outputs = {paths.folded(str(level)) for level in targets.level_paths(name, levels)}
            if not taken & outputs:
                if is_free(name):
                    break
                obstacles.append(name)
            name = name.with_stem(f"{name.stem}_")
        if obstacles:
            report.warn(
                f'"{obstacles[0].as_posix()}" or a file that goes with it is not Avaport\'s, or has been changed, '
                f'so the result is "{name.as_posix()}". --force replaces it.'
            )
        names[path] = name
        taken |= outputs
    return dict(sorted(names.items()))


def _folded_stem(path: Path) -> str:
    return paths.folded(str(path.with_suffix("")))


def _write_reports(
    report: Report, table: Destination, page: Path, outcomes: dict[Path, Outcome], fresh: set[Path]
) -> None:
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
    with table.writing(report) as outputs:
        outputs.write(table.path, json.dumps({**counts, "files": rows}, indent=1).encode())
        outputs.write(page, report_page.page(outcomes, counts))
