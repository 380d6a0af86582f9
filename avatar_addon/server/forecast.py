"""How long jobs will take: guessed from their size, and corrected by how long the last ones took."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

from .store import Entry

# Seconds of one core, as measured with the starter characters. Only their ratios matter once a few jobs have run.
ITEM_WORK = {"avatar": 15.0, "clip": 2.0, "background": 1.0}
_WORK_PER_MESSAGE = 0.5
_WORK_PER_VIDEO_SECOND = 2.5

_SHORTEST_PART_SECONDS = 2.0
_LETTERS_PER_SECOND = 15
_NEWEST_JOB_WEIGHT = 0.3
_LEAST_SHARE_LEFT = 0.1
"""A job that overruns its estimate is still not done."""


def work_of(draft: dict[str, Any]) -> float:
    """The estimated seconds that a valid draft takes to make."""
    video_seconds = 0.0
    for part in draft["parts"]:
        speaking = len(part.get("text") or "") / _LETTERS_PER_SECOND
        posing = part["poses"][-1][0] if part.get("poses") else 0
        video_seconds += max(_SHORTEST_PART_SECONDS, speaking, posing)
    return _WORK_PER_MESSAGE + _WORK_PER_VIDEO_SECOND * video_seconds


class Forecast:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._pace = 1.0
        """Real seconds for each estimated one."""

    def learn(self, entry: Entry, seconds: float) -> None:
        """From how long a message took. Items differ too much to tell anything."""
        if entry.kind == "message" and entry.work:
            self._pace += _NEWEST_JOB_WEIGHT * (seconds / entry.work - self._pace)

    def seconds_left(self, entry_id: str, unfinished: Sequence[Entry], elapsed: Mapping[str, float]) -> float:
        """Plays the queue through. `unfinished` is in its order, and `elapsed` has the seconds of those under way."""
        free_at = [0.0] * self._workers
        for entry in unfinished:
            seconds = self._pace * entry.work
            left = max(seconds - elapsed.get(entry.id, 0), _LEAST_SHARE_LEFT * seconds)
            end = free_at[0] + left
            if entry.id == entry_id:
                return end
            heapq.heapreplace(free_at, end)
        return 0
