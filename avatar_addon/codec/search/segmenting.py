"""The encoder's schedule: cut clips into runs at jumps and at ten seconds, and pack runs into samples."""

import numpy as np

from ...geometry.arrays import Array
from ...model.clip import Clip
from ...model.leaps import leaps
from ..streams.clips.runs import LONGEST_RUN
from ..streams.clips.schedule import TICKS, Listing, to_ticks

SAMPLE_SECONDS = 10
_SUDDENNESS = 12


def list_clips(clips: tuple[Clip, ...], fps: float, channels: list[tuple[str, str]]) -> list[Listing]:
    """`channels` are the (mesh, key) pairs that some clip moves."""
    listings, longest, filled = [], SAMPLE_SECONDS * fps * TICKS, np.inf
    for clip in clips:
        tracks = {(track.mesh, track.key): track for track in clip.shapes}
        by_channel, face_actions = [tracks.get(channel) for channel in channels], [c.name for c in clip.face_actions]
        listing = Listing(
            name=clip.name,
            ticks=to_ticks(clip.frames),
            loops=_loops(clip),
            stepped=[*clip.stepped.ravel().astype(int).tolist(), *(int(bool(t and t.stepped)) for t in by_channel)],
            holders=[(2 + face_actions.index(t.face_action) if t.face_action else 1) if t else 0 for t in by_channel],
            face_actions=[(c.name, round(c.start * TICKS), round(c.end * TICKS)) for c in clip.face_actions],
        )
        ticks = listing.ticks[: len(listing.ticks) - listing.loops]
        for run in _runs(ticks, leaps(clip.take(slice(len(ticks))), _SUDDENNESS), longest):
            span = run[-1] - run[0] + TICKS
            listing.runs.append(len(run))
            listing.opens_sample.append(bool(filled + span > longest * 1.02))
            filled = span if listing.opens_sample[-1] else filled + span
        listings.append(listing)
    return listings


def _loops(clip: Clip) -> bool:
    ends = clip.take(np.array([0, -1]))
    tracks = [ends.bases(), *(track.values for track in ends.shapes)]
    return len(clip.frames) > 1 and all(np.allclose(first, last, rtol=0, atol=2e-6) for first, last in tracks)


def _runs(ticks: Array, jumps: Array, longest: float) -> list[Array]:
    runs = []
    for part in np.split(ticks, jumps):
        pieces = int((part[-1] - part[0]) / longest) + 1
        cuts = np.searchsorted(part, np.linspace(part[0], part[-1], min(pieces, len(part)) + 1)[1:-1])
        for piece in filter(len, np.split(part, cuts)):
            runs += np.array_split(piece, -(-len(piece) // LONGEST_RUN))
    return runs
