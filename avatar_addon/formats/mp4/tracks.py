"""The tracks of an ISO base media file: ours of timed metadata, and one of video that is copied from another file."""

import struct
from dataclasses import dataclass, field
from itertools import pairwise

from ...core.errors import require
from .boxes import FULL_HEADER_BYTES, Reader, box, child, children, full_box, handler_box, required

TIMESCALE = 1000
"""Ticks in a second, for our track."""
ONE_16_16 = 1 << 16
_ONE_2_30 = 1 << 30
"""1.0 in the format's kinds of fixed point."""
IDENTITY_MATRIX = struct.pack(">9i", ONE_16_16, 0, 0, 0, ONE_16_16, 0, 0, 0, _ONE_2_30)
_UNDETERMINED_LANGUAGE = 0x55C4
_LONGEST_TRACK_TICKS = 2**31
_ENABLED_AND_IN_MOVIE = 0b11
"""The flags of a track's header."""
_SELF_CONTAINED = 1
"""The flag of a data reference that means this file."""
_ONLY_ENTRY = 1
"""The number of our track, of its sample description and of its data reference. All count from 1."""
_TABLE_HEADER_BYTES = FULL_HEADER_BYTES + 4
"""With the count of its entries."""
_SAMPLE_ENTRY_HEADER = struct.Struct(">6xH")
"""The number of its data reference."""
_ON_THE_WAY_TO_OFFSETS = {"trak", "mdia", "minf", "stbl"}


@dataclass(frozen=True)
class Track:
    """Of timed metadata."""

    uri: str
    configuration: bytes
    samples: list[bytes]
    seconds: list[float] = field(default_factory=list)
    """How long each sample lasts."""
    ranks: list[int] = field(default_factory=list)
    """Of the samples, ascending."""

    @property
    def sample_ticks(self) -> list[int]:
        """How long each sample lasts in the file: never no time, nor so long that the sum would overflow."""
        ticks = [max(1, round(seconds * TIMESCALE)) for seconds in self.seconds]
        return [min(each, _LONGEST_TRACK_TICKS // len(ticks)) for each in ticks]


def track_box(track: Track, sample_starts: list[int], movie_timescale: int) -> bytes:
    """As the file's first track. `sample_starts` are places in the file."""
    ticks = sum(track.sample_ticks)
    movie_ticks = ticks * movie_timescale // TIMESCALE
    number_and_duration = struct.pack(">8xI4xI16x", _ONLY_ENTRY, movie_ticks)
    no_width_or_height = bytes(8)
    header = full_box("tkhd", number_and_duration, IDENTITY_MATRIX, no_width_or_height, flags=_ENABLED_AND_IN_MOVIE)
    media_header = full_box("mdhd", struct.pack(">8xIIH2x", TIMESCALE, ticks, _UNDETERMINED_LANGUAGE))
    references = _list_of_one("dref", full_box("url ", flags=_SELF_CONTAINED))
    information = box("minf", full_box("nmhd"), box("dinf", references), _sample_tables(track, sample_starts))
    return box("trak", header, box("mdia", media_header, handler_box(b"meta"), information))


def uri_entry(tables: memoryview | None) -> memoryview | None:
    """The description of a track of timed metadata, from its `stbl`. None for a track of another kind."""
    entries = required(child(tables, "stsd"))[_TABLE_HEADER_BYTES:]
    return child(entries, "urim")


def read_track(whole: memoryview, tables: memoryview | None, entry: memoryview) -> Track:
    """From the `whole` file, the track's `stbl` and its `uri_entry`. Durations are not read."""
    inner = entry[_SAMPLE_ENTRY_HEADER.size :]
    uri = bytes(required(child(inner, "uri "))[FULL_HEADER_BYTES:])
    configuration = bytes(required(child(inner, "uriI"))[FULL_HEADER_BYTES:])
    return Track(uri.rstrip(b"\0").decode("latin-1"), configuration, read_samples(whole, tables))


def sample_sizes(tables: memoryview | None) -> list[int]:
    reader = Reader(child(tables, "stsz"))
    reader.version()
    size_of_all = reader.number(4)
    count = reader.count()
    if size_of_all:
        return [size_of_all] * count
    return list(reader.take(f">{count}I"))


def read_samples(whole: memoryview, tables: memoryview | None) -> list[bytes]:
    """Samples lie end to end in chunks. `stsc` says how many a chunk has, wherever that number changes."""
    sizes = sample_sizes(tables)
    wide_offsets = child(tables, "co64")
    offsets = Reader(child(tables, "stco") if wide_offsets is None else wide_offsets)
    runs = Reader(child(tables, "stsc"))
    offsets.version()
    runs.version()
    offset_code = "I" if wide_offsets is None else "Q"
    chunk_starts = offsets.take(f">{offsets.count()}{offset_code}")
    samples_from_chunk = dict(runs.take(">II4x") for _ in range(runs.count()))
    require(sum(sizes) <= len(whole), "it is cut short")
    samples: list[bytes] = []
    count = 0
    for chunk, start in enumerate(chunk_starts, 1):
        count = samples_from_chunk.get(chunk, count)
        for size in sizes[len(samples) : len(samples) + count]:
            require(start + size <= len(whole), "it is cut short")
            samples.append(bytes(whole[start : start + size]))
            start += size
    return samples


class VideoTrack:
    """The first track of a video file. Its movie's timescale becomes ours, since the track counts in that."""

    def __init__(self, data: bytes) -> None:
        whole = memoryview(data)
        self.media = bytes(required(child(whole, "mdat")))
        self._media_start = data.index(self.media)
        self._body = required(child(whole, "moov", "trak"))
        header = Reader(child(whole, "moov", "mvhd"))
        has_long_dates = header.version() > 0
        self.timescale, self.duration = header.take(">16xIQ" if has_long_dates else ">8xII")

    def box_for(self, number: int, media_start: int) -> bytes:
        """As the track of that number, in a file that has `media` at that place."""
        return _moved_box("trak", self._body, number, media_start - self._media_start)


def _moved_box(kind: str, body: memoryview, track_number: int, shift: int) -> bytes:
    """A box of a track, with another number for the track, and its chunks `shift` bytes further on."""
    if kind in _ON_THE_WAY_TO_OFFSETS:
        return box(kind, *(_moved_box(name, inner, track_number, shift) for name, inner in children(body)))
    if kind == "tkhd":
        has_long_dates = body[0] > 0
        start = FULL_HEADER_BYTES + (16 if has_long_dates else 8)
        number = struct.pack(">I", track_number)
        return box(kind, bytes(body[:start]), number, bytes(body[start + len(number) :]))
    if kind == "stco":
        offsets = [max(0, offset + shift) for (offset,) in struct.iter_unpack(">I", body[_TABLE_HEADER_BYTES:])]
        return box(kind, bytes(body[:_TABLE_HEADER_BYTES]), _words(*offsets))
    return box(kind, bytes(body))


def _sample_tables(track: Track, starts: list[int]) -> bytes:
    sizes = [len(sample) for sample in track.samples]
    count = len(sizes)
    chunk_firsts = [
        index for index in range(count) if not index or starts[index] != starts[index - 1] + sizes[index - 1]
    ]
    chunk_sizes = [end - first for first, end in pairwise([*chunk_firsts, count])]
    entry = box(
        "urim",
        _SAMPLE_ENTRY_HEADER.pack(_ONLY_ENTRY),
        full_box("uri ", track.uri.encode(), b"\0"),
        full_box("uriI", track.configuration),
    )
    durations = [_words(1, ticks) for ticks in track.sample_ticks]  # runs of one sample each
    chunks = [_words(number, size, _ONLY_ENTRY) for number, size in enumerate(chunk_sizes, 1)]
    sizes_differ = 0
    return box(
        "stbl",
        _list_of_one("stsd", entry),
        full_box("stts", _words(count), *durations),
        full_box("stsc", _words(len(chunks)), *chunks),
        full_box("stsz", _words(sizes_differ, count, *sizes)),
        full_box("stco", _words(len(chunks), *(starts[first] for first in chunk_firsts))),
    )


def _list_of_one(kind: str, entry: bytes) -> bytes:
    return full_box(kind, _words(1), entry)


def _words(*numbers: int) -> bytes:
    """32 bits each."""
    return struct.pack(f">{len(numbers)}I", *numbers)
