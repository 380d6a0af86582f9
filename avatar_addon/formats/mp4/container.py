"""The container: items in `meta`, one track of timed metadata, and perhaps a video beside it."""

import struct
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise

from ...core.errors import require
from .boxes import Reader, box, child, children, full_box
from .kinds import FIRST_BOXES

_TIMESCALE = 1000
_MATRIX = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
_UNDETERMINED_LANGUAGE = 0x55C4
_MOST_ENTRIES = 1 << 20
_ON_THE_WAY_TO_OFFSETS = {"mdia", "minf", "stbl"}


@dataclass(frozen=True)
class Item:
    mime: str
    data: bytes
    encoding: str = ""
    rank: int = 0
    """Items and samples lie in the order of their ranks."""


@dataclass(frozen=True)
class Track:
    uri: str
    configuration: bytes
    samples: list[bytes]
    seconds: list[float] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    """Of the samples, ascending."""


@dataclass(frozen=True)
class Contents:
    items: dict[int, bytes]
    """By their number. Item 1 is the primary one."""
    tracks: list[Track]
    video_bytes: int


def write(items: list[Item], track: Track | None, video: bytes = b"") -> bytes:
    """Items are numbered from 1. `video` is a whole MP4, whose picture track is copied."""
    pieces = [*(item.data for item in items), *(track.samples if track else ())]
    ranks = [*(item.rank for item in items), *((track.ranks or [0] * len(track.samples)) if track else ())]
    order = sorted(range(len(pieces)), key=ranks.__getitem__)
    payload = [pieces[index] for index in order]
    places = dict(zip(order, accumulate(map(len, payload), initial=0), strict=False))
    guest = _Guest(video) if video else None
    timescale = guest.timescale if guest else _TIMESCALE
    if guest and track:  # players take the longest track for the film's length
        each = guest.duration * _TIMESCALE // timescale // len(track.samples)
        track = replace(track, seconds=[each / _TIMESCALE] * len(track.samples))

    def header(start: int) -> bytes:
        starts = [start + places[index] for index in range(len(pieces))]
        tracks = [_track(track, starts[len(items) :], timescale)] if track else []
        tracks += [guest.track(len(tracks) + 1, start + sum(map(len, payload)))] if guest else []
        duration = guest.duration if guest else sum(_durations(track)) if track else 0
        times = struct.pack(">8xIIIH10x", timescale, duration, 1 << 16, 256)
        movie = full_box("mvhd", times, _MATRIX, struct.pack(">24xI", len(tracks) + 1))
        return box("ftyp", b"isom\0\0\0\0isomiso2mp42") + _meta(items, starts) + box("moov", movie, *tracks)

    return header(len(header(0)) + 8) + box("mdat", *payload, guest.media if guest else b"")


def _handler(kind: bytes) -> bytes:
    return full_box("hdlr", struct.pack(">4x4s13x", kind))


def _meta(items: list[Item], starts: list[int]) -> bytes:
    places, entries = [], []
    for number, item in enumerate(items, 1):
        places.append(struct.pack(">HHHII", number, 0, 1, starts[number - 1], len(item.data)))
        words = "\0".join(["", item.mime, item.encoding, ""])  # mp4box.js reads the encoding, though it is optional
        entries.append(full_box("infe", struct.pack(">HH4s", number, 0, b"mime"), words.encode(), version=2))
    count = struct.pack(">H", len(items))
    locations = full_box("iloc", b"\x44\0", count, *places)
    return full_box("meta", _handler(b"null"), full_box("pitm", b"\0\1"), locations, full_box("iinf", count, *entries))


def _durations(track: Track) -> list[int]:
    return [min(max(1, round(seconds * _TIMESCALE)), 2**31 // len(track.seconds)) for seconds in track.seconds]


def _track(track: Track, starts: list[int], movie_timescale: int) -> bytes:
    def table(kind: str, *numbers: int) -> bytes:
        return full_box(kind, struct.pack(f">{len(numbers)}I", *numbers))

    durations, count = _durations(track), len(track.samples)
    firsts = [n for n in range(count) if not n or starts[n] != starts[n - 1] + len(track.samples[n - 1])]
    chunks = [(chunk, end - first, 1) for chunk, (first, end) in enumerate(pairwise([*firsts, count]), 1)]
    entry = [struct.pack(">6xH", 1), full_box("uri ", track.uri.encode(), b"\0"), full_box("uriI", track.configuration)]
    tables = [
        full_box("stsd", struct.pack(">I", 1), box("urim", *entry)),
        table("stts", count, *(number for duration in durations for number in (1, duration))),
        table("stsc", len(chunks), *chain(*chunks)),
        table("stsz", 0, count, *map(len, track.samples)),
        table("stco", len(firsts), *(starts[first] for first in firsts)),
    ]
    sources = box("dinf", full_box("dref", struct.pack(">I", 1), full_box("url ", flags=1)))
    times = full_box("mdhd", struct.pack(">8xIIH2x", _TIMESCALE, sum(durations), _UNDETERMINED_LANGUAGE))
    media = box("mdia", times, _handler(b"meta"), box("minf", full_box("nmhd"), sources, box("stbl", *tables)))
    header = struct.pack(">8xI4xI16x", 1, sum(durations) * movie_timescale // _TIMESCALE)
    return box("trak", full_box("tkhd", header, _MATRIX, bytes(8), flags=3), media)


class _Guest:
    """The first track of a video file. Its movie's timescale becomes ours, since the track counts in that."""

    def __init__(self, data: bytes) -> None:
        whole = memoryview(data)
        self.media = bytes(Reader(child(whole, "mdat")).rest())
        self._start, self._body = data.index(self.media), Reader(child(whole, "moov", "trak")).rest()
        header = Reader(child(whole, "moov", "mvhd"))
        self.timescale, self.duration = header.take(">16xIQ" if header.version() else ">8xII")

    def track(self, number: int, start: int) -> bytes:
        def moved(kind: str, body: memoryview) -> bytes:
            if kind in _ON_THE_WAY_TO_OFFSETS or kind == "trak":
                return box(kind, *(moved(*inner) for inner in children(body)))
            if kind == "tkhd":
                at = 20 if body[0] else 12  # version 1 has longer dates
                return box(kind, bytes(body[:at]), struct.pack(">I", number), bytes(body[at + 4 :]))
            if kind == "stco":
                offsets = (
                    struct.pack(">I", max(0, o + start - self._start)) for (o,) in struct.iter_unpack(">I", body[8:])
                )
                return box(kind, bytes(body[:8]), *offsets)
            return box(kind, bytes(body))

        return moved("trak", self._body)


def read(data: bytes) -> Contents:
    """Also reads the file as another muxer has rearranged it."""
    whole = memoryview(data)
    require(data[4:8] in FIRST_BOXES, "it is not an MP4 file")
    top = dict(reversed(list(children(whole))))
    require("moov" in top, "it is cut short")
    tracks: list[Track] = []
    video_bytes = 0
    for media in (child(body, "mdia") for kind, body in children(top["moov"]) if kind == "trak"):
        (handler,), tables = Reader(child(media, "hdlr")).take(">8x4s"), child(media, "minf", "stbl")
        entry = child(Reader(child(tables, "stsd")).rest()[8:], "urim")
        if handler == b"vide":
            video_bytes += sum(_sizes(tables))
        elif entry is not None and not tracks:
            uri, configuration = (bytes(Reader(child(entry[8:], kind)).rest()[4:]) for kind in ("uri ", "uriI"))
            tracks.append(Track(uri.rstrip(b"\0").decode("latin-1"), configuration, _samples(whole, tables)))
    extents = item_extents(whole, top["meta"][4:]) if "meta" in top else {}
    return Contents({number: b"".join(parts) for number, parts in extents.items()}, tracks, video_bytes)


def video_frames(data: bytes) -> int:
    """Of the first track. All of them must be there."""
    whole = memoryview(data)
    list(children(whole))
    return len(_samples(whole, child(whole, "moov", "trak", "mdia", "minf", "stbl")))


def _count(reader: Reader, size: int = 4) -> int:
    count = reader.number(size)
    require(count <= _MOST_ENTRIES, "a table is too long")
    return count


def item_extents(whole: memoryview, meta: memoryview) -> dict[int, list[memoryview]]:
    """The pieces of the file that make up each item, by its number."""
    if child(meta, "iloc") is None:
        return {}
    reader, items, total = Reader(child(meta, "iloc")), {}, 0
    version, widths = reader.version(), reader.number(2)
    offset_size, length_size, base_size, index_size = (widths >> shift & 15 for shift in (12, 8, 4, 0))
    for _ in range(_count(reader, 4 if version == 2 else 2)):
        number, method = reader.number(4 if version == 2 else 2), reader.number(2 if version else 0) & 15
        require(method < 2, "an item is made of other items, which is not read")
        store = Reader(child(meta, "idat")).rest() if method else whole
        reader.number(2)
        base, parts = reader.number(base_size), []
        for _ in range(reader.number(2)):
            reader.number(index_size if version else 0)
            start, size = base + reader.number(offset_size), reader.number(length_size)
            size = size or max(1, len(store) - start)  # none stands for all that follows
            total += size
            require(start + size <= len(store) and total <= len(whole), "it is cut short")
            parts.append(store[start : start + size])
        items[number] = parts
    return items


def _sizes(tables: memoryview | None) -> list[int]:
    reader = Reader(child(tables, "stsz"))
    (same,), count = reader.take(">4xI"), _count(reader)
    return [same] * count if same else list(reader.take(f">{count}I"))


def _samples(whole: memoryview, tables: memoryview | None) -> list[bytes]:
    sizes, wide = _sizes(tables), child(tables, "co64")
    chunks, runs = Reader(child(tables, "stco") if wide is None else wide), Reader(child(tables, "stsc"))
    chunks.version()
    runs.version()
    starts = chunks.take(f">{_count(chunks)}{'I' if wide is None else 'Q'}")
    per_chunk = dict(runs.take(">II4x") for _ in range(_count(runs)))
    require(sum(sizes) <= len(whole), "it is cut short")
    samples: list[bytes] = []
    count = 0
    for chunk, start in enumerate(starts, 1):
        count = per_chunk.get(chunk, count)
        for size in sizes[len(samples) : len(samples) + count]:
            require(start + size <= len(whole), "it is cut short")
            samples.append(bytes(whole[start : (start := start + size)]))
    return samples
