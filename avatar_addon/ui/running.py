"""Run a job from an operator: in slices while a window is open, so that it stays alive and Esc cancels."""

import threading
import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import bpy
from bpy import types

from ..core import steps
from ..core.errors import AvaportError, Cancelled, sentence_for
from ..core.report import Report
from ..core.steps import Offload, Status, Steps

_TICK_SECONDS = 0.01
_SLICE_SECONDS = 0.15
"""Between two redraws. Longer slices finish a job sooner, and make the window slower to answer."""
_LOOKING_AROUND = ("MOUSEMOVE", "INBETWEEN", "MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "TIMER", "WINDOW_DEACTIVATE")
"""How the types of the events begin that edit nothing."""


@dataclass
class Shown:
    """What the sidebar shows of jobs."""

    status: Status | None = None
    report: Report | None = None
    profile: str = ""
    """The one that `report.budgets` is for."""


shown = Shown()


class _Run:
    """Blender is touched only on the main thread; array work goes to one other."""

    def __init__(self, job: Steps[Any]) -> None:
        self._job = job
        self._pool = ThreadPoolExecutor(1)
        self._stop = threading.Event()
        self._offloaded: Future[Any] | None = None
        self.status = Status("Starting")

    def advance(self) -> None:
        """For one slice of time. Raises StopIteration at the end."""
        until = time.monotonic() + _SLICE_SECONDS
        while time.monotonic() < until:
            if self._offloaded and not wait([self._offloaded], until - time.monotonic()).done:
                return
            step = self._resume()
            if isinstance(step, Offload):
                self.status = Status(step.label)
                self._offloaded = self._pool.submit(step.work, self._progress)
            else:
                self.status = step

    def _resume(self) -> Status | Offload:
        """The job gets the result or the error of any work that it has offloaded, which must be done."""
        finished = self._offloaded
        self._offloaded = None
        if not finished:
            return next(self._job)
        if error := finished.exception():
            return self._job.throw(error)
        return self._job.send(finished.result())

    def _progress(self, done: float) -> None:
        if self._stop.is_set():
            raise Cancelled
        self.status = Status(self.status.label, done)

    def close(self) -> None:
        """The job puts the scene back. Array work that is under way ends at its next report of progress."""
        self._stop.set()
        self._pool.shutdown()  # Blender lets no thread outlive its script
        self._job.close()


class JobOperator(types.Operator):
    """Subclasses give `job`. Scripts get it done at once; clicks get progress."""

    def job(self, context: types.Context, report: Report) -> Steps[Any]:
        raise NotImplementedError

    def summary(self, report: Report) -> str:
        return f"{self.bl_label}: done"

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        """Why the button is disabled, if it is."""
        return ""

    @classmethod
    def poll(cls, context: types.Context) -> bool:
        reason = "Another job is running; wait, or press Esc" if shown.status else cls.obstacle(context)
        cls.poll_message_set(reason)
        return not reason

    def execute(self, context: types.Context) -> set[str]:
        self._report = Report()
        self._profile = getattr(self, "profile", context.scene.avaport.profile)
        try:
            job = self.job(context, self._report)
            if bpy.app.background or not self.options.is_invoke or not context.window:
                steps.run(job)
                return self._conclude()
        except Exception as error:
            return self._conclude(error)
        self._run = _Run(job)
        shown.status = Status("Starting")
        self._timer = context.window_manager.event_timer_add(_TICK_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: types.Context, event: types.Event) -> set[str]:
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            self.report({"WARNING"}, "Cancelled; nothing was changed")
            return {"CANCELLED"}
        if event.type != "TIMER":  # the job has changed the scene for a while, so it must not be edited meanwhile
            return {"PASS_THROUGH"} if event.type.startswith(_LOOKING_AROUND) else {"RUNNING_MODAL"}
        try:
            self._run.advance()
        except Exception as error:
            self.cancel(context)
            is_finished = isinstance(error, StopIteration)
            return self._conclude(None if is_finished else error)
        _show(context, self._run.status)
        return {"RUNNING_MODAL"}

    def cancel(self, context: types.Context) -> None:
        context.window_manager.event_timer_remove(self._timer)
        try:
            self._run.close()
        finally:
            _show(context, None)

    def _conclude(self, error: Exception | None = None) -> set[str]:
        report = self._report
        if error:
            report = Report(warnings=report.warnings)
            report.fail(sentence_for(error))
            if not isinstance(error, AvaportError):
                traceback.print_exception(error)
        if report != Report():
            shown.report = report
            shown.profile = self._profile
        for warning in report.warnings:
            self.report({"WARNING"}, warning)
        for failure in report.failures:
            self.report({"ERROR"}, failure)
        if not report.ok:
            return {"CANCELLED"}
        summary = self.summary(report)
        if report.warnings:
            self.report({"WARNING"}, f"{summary}; {len(report.warnings)} warning(s) in the Avaport tab")
        else:
            self.report({"INFO"}, summary)
        return {"FINISHED"}


def _show(context: types.Context, status: Status | None) -> None:
    shown.status = status
    if context.workspace:
        text = f"Avaport: {status.label} {status.done:.0%}    Esc cancels" if status else None
        context.workspace.status_text_set(text)
    for window in context.window_manager.windows:
        _redraw_sidebars(window)


def _redraw_sidebars(window: types.Window) -> None:
    for area in window.screen.areas:
        for region in area.regions:
            if area.type == "VIEW_3D" and region.type == "UI":
                region.tag_redraw()
