"""The encoder's schedule: cut clips into runs at jumps and at ten seconds, and pack runs into samples."""

import math

import numpy as np

from ...geometry.arrays import Array
from ...model.clip import Clip, ShapeTrack
from ...model.leaps import leaps
from ..streams.clips.runs import LONGEST_RUN
from ..streams.clips.schedule import FIRST_FACE_ACTION, NO_TRACK, OWN_TRACK, TICKS_PER_FRAME, Listing, to_ticks

SAMPLE_SECONDS = 10
_SAMPLE_SLACK = 1.02
"""A sample may be this much longer before a run opens the next."""
_SUDDENNESS = 12
"""A frame that is reached so many times faster than those around it starts a run."""
_LOOP_TOLERANCE = 2e-6


def list_clips(clips: tuple[Clip, ...], fps: float, channels: list[tuple[str, str]]) -> list[Listing]:
    """`channels` are the (mesh, key) pairs that some clip moves."""
    sample_ticks = SAMPLE_SECONDS * fps * TICKS_PER_FRAME
    filled_ticks = np.inf  # so that the first run opens a sample
    listings = []
    for clip in clips:
        listing = _listing_without_runs(clip, channels)
        stored = slice(listing.stored_frames)
        jumps = leaps(clip.take(stored), _SUDDENNESS)
        for run in _runs(listing.ticks[stored], jumps, sample_ticks):
            duration = run[-1] - run[0] + TICKS_PER_FRAME
            opens_sample = bool(filled_ticks + duration > sample_ticks * _SAMPLE_SLACK)
            filled_ticks = duration if opens_sample else filled_ticks + duration
            listing.runs.append(len(run))
            listing.opens_sample.append(opens_sample)
        listings.append(listing)
    return listings


def _listing_without_runs(clip: Clip, channels: list[tuple[str, str]]) -> Listing:
    by_channel = {(track.mesh, track.key): track for track in clip.shapes}
    tracks = [by_channel.get(channel) for channel in channels]
    stepped_bones = clip.stepped.ravel().astype(int).tolist()
    stepped_shapes = [int(track.stepped) if track else 0 for track in tracks]
    action_names = [action.name for action in clip.face_actions]
    return Listing(
        name=clip.name,
        ticks=to_ticks(clip.frames),
        loops=_is_loop(clip),
        stepped=stepped_bones + stepped_shapes,
        holders=[_holder(track, action_names) for track in tracks],
        face_actions=[
            (action.name, round(action.start * TICKS_PER_FRAME), round(action.end * TICKS_PER_FRAME))
            for action in clip.face_actions
        ],
    )


def _holder(track: ShapeTrack | None, action_names: list[str]) -> int:
    if not track:
        return NO_TRACK
    return FIRST_FACE_ACTION + action_names.index(track.face_action) if track.face_action else OWN_TRACK


def _is_loop(clip: Clip) -> bool:
    ends = clip.take(np.array([0, -1]))
    pairs = [ends.bases(), *(track.values for track in ends.shapes)]
    return len(clip.frames) > 1 and all(np.allclose(first, last, rtol=0, atol=_LOOP_TOLERANCE) for first, last in pairs)


def _runs(ticks: Array, jumps: Array, longest_ticks: float) -> list[Array]:
    """Cut (F,) times before the frames `jumps`, and then evenly wherever a piece is too long or has too many frames."""
    runs = []
    for stretch in np.split(ticks, jumps):
        piece_count = min(int((stretch[-1] - stretch[0]) / longest_ticks) + 1, len(stretch))
        cut_times = np.linspace(stretch[0], stretch[-1], piece_count + 1)[1:-1]
        for piece in np.split(stretch, np.searchsorted(stretch, cut_times)):
            if len(piece):
                runs += np.array_split(piece, math.ceil(len(piece) / LONGEST_RUN))
    return runs
