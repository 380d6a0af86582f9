"""The container: items in `meta`, one track of timed metadata, and perhaps a video beside it."""

import struct
from dataclasses import dataclass, replace

from ...core.errors import require
from .boxes import FULL_HEADER_BYTES, HEADER, Reader, box, child, children, full_box, handler_box, required
from .kinds import FIRST_BOXES
from .tracks import (
    IDENTITY_MATRIX,
    ONE_16_16,
    TIMESCALE,
    Track,
    VideoTrack,
    read_samples,
    read_track,
    sample_sizes,
    track_box,
    uri_entry,
)

PRIMARY_ITEM = 1
_BRANDS = b"isom\0\0\0\0isomiso2mp42"
"""The major one, its version, and the compatible ones."""
_FULL_VOLUME = 256
_LOCATION_FIELD_SIZES = b"\x44\0"
"""Four bits each, in bytes: offsets and lengths have 4, and base offsets and indices none."""
_LOCATION = struct.Struct(">HHHII")
"""An item's number, its data reference, its count of extents, and the offset and length of the one that it has."""
_THIS_FILE = 0
_UNPROTECTED = 0
_IN_FILE, _IN_IDAT = range(2)
"""An item's construction method."""


@dataclass(frozen=True)
class Item:
    mime: str
    data: bytes
    encoding: str = ""
    rank: int = 0
    """Items and samples lie in the order of their ranks."""


@dataclass(frozen=True)
class Contents:
    items: dict[int, bytes]
    """By their number."""
    tracks: list[Track]
    video_bytes: int


def write(items: list[Item], track: Track | None, video: bytes = b"") -> bytes:
    """Items are numbered from 1. `video` is a whole MP4, whose picture track is copied."""
    pieces = [item.data for item in items]
    ranks = [item.rank for item in items]
    if track:
        pieces += track.samples
        ranks += track.ranks or [0] * len(track.samples)
    order = sorted(range(len(pieces)), key=lambda index: ranks[index])
    video_track = VideoTrack(video) if video else None
    if video_track:
        order.append(len(pieces))
        pieces.append(video_track.media)
        if track:
            track = _as_long_as(video_track, track)

    # The headers come first and hold the places of the data. Shifting all places does not change their length.
    header_bytes = len(_headers(items, track, video_track, _starts(pieces, order, 0)))
    starts = _starts(pieces, order, header_bytes + HEADER.size)
    return _headers(items, track, video_track, starts) + box("mdat", *(pieces[index] for index in order))


def read(data: bytes) -> Contents:
    """Also reads the file as another muxer has rearranged it."""
    whole = memoryview(data)
    require(data[4:8] in FIRST_BOXES, "it is not an MP4 file")
    top: dict[str, memoryview] = {}
    for kind, body in children(whole):
        top.setdefault(kind, body)
    require("moov" in top, "it is cut short")
    tracks: list[Track] = []
    video_bytes = 0
    for kind, body in children(top["moov"]):
        if kind != "trak":
            continue
        (handler,) = Reader(child(body, "mdia", "hdlr")).take(">8x4s")
        tables = child(body, "mdia", "minf", "stbl")
        entry = uri_entry(tables)
        if handler == b"vide":
            video_bytes += sum(sample_sizes(tables))
        elif entry is not None and not tracks:
            tracks.append(read_track(whole, tables, entry))
    extents = item_extents(whole, top["meta"][FULL_HEADER_BYTES:]) if "meta" in top else {}
    items = {number: b"".join(parts) for number, parts in extents.items()}
    return Contents(items, tracks, video_bytes)


def video_frames(data: bytes) -> int:
    """Of the first track. All of them must be there."""
    whole = memoryview(data)
    list(children(whole))  # refuses a file whose last box is cut short
    return len(read_samples(whole, child(whole, "moov", "trak", "mdia", "minf", "stbl")))


def item_extents(whole: memoryview, meta: memoryview) -> dict[int, list[memoryview]]:
    """The pieces of the file that make up each item, by its number. `meta` is the boxes inside that box."""
    locations = child(meta, "iloc")
    if locations is None:
        return {}
    reader = Reader(locations)
    version = reader.version()
    offset_bytes, length_bytes = divmod(reader.number(1), 16)
    base_bytes, index_bytes = divmod(reader.number(1), 16)
    number_bytes = 4 if version == 2 else 2
    items = {}
    total_bytes = 0
    for _ in range(reader.count(number_bytes)):
        number = reader.number(number_bytes)
        method = reader.number(2) & 0xF if version else _IN_FILE
        require(method in {_IN_FILE, _IN_IDAT}, "an item is made of other items, which is not read")
        store = required(child(meta, "idat")) if method == _IN_IDAT else whole
        reader.skip(2)  # its data reference
        base = reader.number(base_bytes)
        extents = []
        for _ in range(reader.number(2)):
            if version:
                reader.skip(index_bytes)
            start = base + reader.number(offset_bytes)
            size = reader.number(length_bytes) or max(1, len(store) - start)  # none stands for all that follows
            total_bytes += size
            require(start + size <= len(store) and total_bytes <= len(whole), "it is cut short")
            extents.append(store[start : start + size])
        items[number] = extents
    return items


def _as_long_as(video: VideoTrack, track: Track) -> Track:
    """Players take the longest track for the film's length."""
    ticks = video.duration * TIMESCALE // video.timescale
    sample_ticks = ticks // len(track.samples)
    return replace(track, seconds=[sample_ticks / TIMESCALE] * len(track.samples))


def _starts(pieces: list[bytes], order: list[int], place: int) -> list[int]:
    """Where each piece begins, when they lie end to end in that order from that place on."""
    starts = [0] * len(pieces)
    for index in order:
        starts[index] = place
        place += len(pieces[index])
    return starts


def _headers(items: list[Item], track: Track | None, video: VideoTrack | None, starts: list[int]) -> bytes:
    """All before `mdat`. `starts` are the places of the items, then of the samples, and last of the video's media."""
    timescale = video.timescale if video else TIMESCALE
    duration = 0
    tracks = []
    if track:
        duration = sum(track.sample_ticks)
        sample_starts = starts[len(items) : len(items) + len(track.samples)]
        tracks.append(track_box(track, sample_starts, timescale))
    if video:
        duration = video.duration
        tracks.append(video.box_for(len(tracks) + 1, starts[-1]))
    playback = struct.pack(">8xIIIH10x", timescale, duration, ONE_16_16, _FULL_VOLUME)  # the third is the speed
    next_track_number = struct.pack(">24xI", len(tracks) + 1)
    movie_header = full_box("mvhd", playback, IDENTITY_MATRIX, next_track_number)
    return box("ftyp", _BRANDS) + _meta_box(items, starts) + box("moov", movie_header, *tracks)


def _meta_box(items: list[Item], starts: list[int]) -> bytes:
    locations = []
    entries = []
    for number, item in enumerate(items, PRIMARY_ITEM):
        locations.append(_LOCATION.pack(number, _THIS_FILE, 1, starts[number - PRIMARY_ITEM], len(item.data)))
        identity = struct.pack(">HH4s", number, _UNPROTECTED, b"mime")
        texts = f"\0{item.mime}\0{item.encoding}\0"  # no name; mp4box.js reads the encoding, though it is optional
        entries.append(full_box("infe", identity, texts.encode(), version=2))
    count = struct.pack(">H", len(items))
    return full_box(
        "meta",
        handler_box(b"null"),
        full_box("pitm", struct.pack(">H", PRIMARY_ITEM)),
        full_box("iloc", _LOCATION_FIELD_SIZES, count, *locations),
        full_box("iinf", count, *entries),
    )
