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
from .pools import Outcome, Pool, Task, pool_for

REPORT_NAME = "avaport-report"
_MOST_JOBS_UNASKED = 8
_MOST_JOBS = 256
_STATES = ("converted", "unchanged", "failed")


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
    if settings.bone_map:
        settings = replace(settings, bone_map=str(Path(settings.bone_map).resolve()))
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
    tasks = {
        name: Task(folder / name, target / output, target, settings, verify, timeout) for name, output in names.items()
    }
    outcomes = yield from _find_finished(tasks, ledger)
    pending = {name: task for name, task in tasks.items() if name not in outcomes}
    most_workers = jobs or min(_MOST_JOBS_UNASKED, os.cpu_count() or 1)
    with process.unwinding(), pool_for(min(len(pending), most_workers), scheduler) as pool:
        outcomes |= yield from _convert(pending, len(tasks), pool, ledger, folder)
    for scratch in earlier_scratches:
        drafts.remove_if_abandoned(scratch)
    _write_reports(report, table, page, {name: outcomes[name] for name in names}, set(pending))


def _find_finished(tasks: dict[Path, Task], ledger: Ledger) -> Steps[dict[Path, Outcome]]:
    """The outcomes of earlier runs that still hold."""
    outcomes = {}
    for number, (name, task) in enumerate(tasks.items()):
        yield Status("Looking for changes", number / len(tasks))
        if outcome := ledger.finished(task):
            outcomes[name] = outcome
    return outcomes


def _convert(
    tasks: dict[Path, Task], total: int, pool: Pool, ledger: Ledger, folder: Path
) -> Steps[dict[Path, Outcome]]:
    """Each outcome is recorded as it comes. `total` also counts the files that need no work."""
    outcomes = {}
    for finished in pool.work(tasks):
        for name, outcome in finished:
            task = tasks[name]
            _warn_of_stale_result(task, outcome.report)
            if outcome.traceback:
                logging.getLogger("avaport").error("%s: %s", name, outcome.traceback)
            outcomes[name] = outcome.shareable(folder, task.home)
            ledger.record(task, outcomes[name])
        done = total - len(tasks) + len(outcomes)
        yield Status(f"Converted {done} of {total}", done / total)
    return outcomes


def _warn_of_stale_result(task: Task, report: Report) -> None:
    if not report.ok and not report.files and task.target.exists():
        name = task.target.relative_to(task.home).as_posix()
        report.warn(f'"{name}" is left from before, and may be out of date.')


def _check(
    settings: Settings, folder: Path, target: Path, suffix: str, jobs: int | None, timeout: float | None, verify: bool
) -> None:
    targets.check_settings(Path(f"avatar{suffix}"), settings)
    if jobs is not None and not 1 <= jobs <= _MOST_JOBS:
        raise SettingsError(f"The number of jobs must be from 1 to {_MOST_JOBS}, not {jobs}.")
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
        visible = [name for name in folders if not name.startswith(".")]
        folders[:] = [name for name in visible if not paths.are_same(Path(place, name), target)]  # steers the walk
        for name in names:
            path = Path(place, name)
            if not name.startswith(".") and registry.format_of(path):
                found.append(path.relative_to(folder))
    if not found:
        raise AvaportError(f'"{folder}" holds no file that Avaport reads ({", ".join(registry.READ)}); check the path.')
    for path in found:
        if any(paths.are_same(target / above, folder) for above in path.parents):
            raise SettingsError(
                f'The result of "{path}" would land among the inputs in "{folder}"; choose another folder for results.'
            )
    return sorted(found)


def _is_free(result: Path, home: Path, levels: int) -> bool:
    """A sidecar that has no avatar beside it is someone's own, unless that avatar was ours."""
    level_files = targets.level_paths(result, levels)
    if registry.format_of(result) is registry.AVATAR_FILE:
        records = Records(home)
        if any(not records.knows(path) and sidecars.find_beside(path) for path in level_files):
            return False
    return Destination(result, home=home).is_free(*level_files)


def _output_names(
    sources: list[Path], suffix: str, levels: int, is_free: Callable[[Path], bool], report: Report
) -> dict[Path, Path]:
    """Inputs that share a stem keep their type in their name. Case does not tell names apart on every disk."""
    stem_counts = Counter(_folded_stem(path) for path in sources)
    taken: set[str] = set()
    names = {}
    for path in sorted(sources, key=lambda path: stem_counts[_folded_stem(path)]):
        is_alone = stem_counts[_folded_stem(path)] == 1
        stem = path.stem if is_alone else f"{path.stem}_{path.suffix[1:].lower()}"
        name, obstacles = _first_free_name(path.with_name(stem + suffix), levels, taken, is_free)
        if obstacles:
            report.warn(
                f'"{obstacles[0].as_posix()}" or a file that goes with it is not Avaport\'s, or has been changed, '
                f'so the result is "{name.as_posix()}". --force replaces it.'
            )
        names[path] = name
        taken |= _folded_levels(name, levels)
    return dict(sorted(names.items()))


def _first_free_name(
    name: Path, levels: int, taken: set[str], is_free: Callable[[Path], bool]
) -> tuple[Path, list[Path]]:
    """With as many underscores as it takes. Also returns the names that a file on the disk stood in the way of."""
    obstacles: list[Path] = []
    while True:
        if taken.isdisjoint(_folded_levels(name, levels)):
            if is_free(name):
                return name, obstacles
            obstacles.append(name)
        name = name.with_stem(f"{name.stem}_")


def _folded_levels(name: Path, levels: int) -> set[str]:
    return {paths.folded(str(path)) for path in targets.level_paths(name, levels)}


def _folded_stem(path: Path) -> str:
    return paths.folded(str(path.with_suffix("")))


def _write_reports(
    report: Report, table: Destination, page: Path, outcomes: dict[Path, Outcome], fresh: set[Path]
) -> None:
    rows = []
    for name, outcome in outcomes.items():
        state = _state_of(outcome, is_fresh=name in fresh)
        rows.append({"source": name.as_posix(), "state": state, "seconds": outcome.seconds, **outcome.report.as_dict()})
        for failure in outcome.report.failures:
            report.fail(f"{name.as_posix()}: {failure}")
    counts = {state: sum(row["state"] == state for row in rows) for state in _STATES}
    report.name = "Batch"
    report.contents = counts
    if warned := report_page.count_warned(outcomes):
        report.warn(f"{warned} of {len(rows)} files have warnings; see {REPORT_NAME}.html.")
    with table.writing(report) as outputs:
        outputs.write(table.path, json.dumps({**counts, "files": rows}, indent=1).encode())
        outputs.write(page, report_page.page(outcomes, counts))


def _state_of(outcome: Outcome, *, is_fresh: bool) -> str:
    if not outcome.report.ok:
        return "failed"
    return "converted" if is_fresh else "unchanged"
