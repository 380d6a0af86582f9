"""The avatar file. docs/format.md specifies it.

Checksums form a tree: gzip's covers the scene graph, which holds one for each item and for the clips'
configuration, from which each sample's own continues.
"""

import zlib
from dataclasses import dataclass, replace

from ...codec.avatar import Streams, encode_avatar
from ...codec.clips import ClipStreams
from ...codec.versions import STREAM_SETS
from ...core import limits
from ...core.errors import AvaportError, DamagedFileError, NewerFileError, require
from ...core.steps import Progress, unwatched
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.components.thumbnail import Thumbnail
from ...model.deviation import Deviation
from . import container, kinds, scene_graph
from .container import Contents, Item
from .scene_graph import SceneGraph
from .tracks import Track

_GRAPH_ITEM, _GEOMETRY_ITEM, _FIRST_IMAGE_ITEM = range(container.PRIMARY_ITEM, container.PRIMARY_ITEM + 3)
_GRAPH_RANK, _SKETCH_RANK, _GEOMETRY_RANK, _FIRST_CLIP_RANK, _IMAGE_RANK, _CLIP_RANK, _THUMBNAIL_RANK = range(7)
"""The order in which a player has most use for them."""
_CHECKSUM_BYTES = 4
_PACKED_SCENE_MAGIC = b"AVSC"
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
"""Adding 16 asks zlib for gzip's header and checksum."""
_GZIP_SYSTEM_BYTE = 9
_GZIP_UNKNOWN_SYSTEM = 255


@dataclass(frozen=True)
class Opened:
    avatar: Avatar
    tolerance_mm: float
    parts: dict[str, int]
    skipped: tuple[str, ...] = ()
    """The kinds of component that this release does not know."""


@dataclass(frozen=True)
class Packed:
    """A file that only lacks its container."""

    graph: SceneGraph
    streams: Streams
    deviation: Deviation

    def with_images_of(self, avatar: Avatar) -> "Packed":
        thumbnail = avatar.component(Thumbnail)
        images = (*avatar.images, thumbnail.image) if thumbnail.image else tuple(avatar.images)
        outline = replace(self.graph.outline, images=images).with_components(thumbnail)
        return replace(self, graph=replace(self.graph, outline=outline))

    @property
    def bytes_to_move(self) -> int:
        """About how much of the file a player needs before the avatar is there, and plays its first clip."""
        total = sum(map(len, self.streams.geometry.values()))
        clips = self.streams.clips
        if clips:
            total += len(clips.configuration) + sum(map(len, clips.samples[: clips.first_clip_samples]))
        return total

    def write(self, preview: bytes = b"", sketch: bytes = b"") -> bytes:
        """`preview` is a video, and `sketch` a small avatar file that a player shows until the rest has come."""
        items = self._geometry_and_images()
        checksums = [zlib.crc32(item.data) for item in items]
        track = None
        if self.streams.clips:
            checksums.append(zlib.crc32(self.streams.clips.configuration))
            track = self._track(self.streams.clips, checksums[-1])
        if sketch:
            items.append(Item("application/mp4", sketch, rank=_SKETCH_RANK))
        graph = replace(self.graph, checksums=tuple(checksums), sketch=zlib.crc32(sketch) if sketch else None)
        return container.write([_graph_item(graph), *items], track, preview)

    def _geometry_and_images(self) -> list[Item]:
        geometry = b"".join(_geometry_streams(self.streams, self.graph.version))
        items = [Item(kinds.AVATAR_MIME, geometry, rank=_GEOMETRY_RANK)]
        items += [Item(image.mime, image.data, rank=_IMAGE_RANK) for image in self.graph.outline.images]
        if self.graph.has_thumbnail:
            items[-1] = replace(items[-1], rank=_THUMBNAIL_RANK)
        return items

    def _track(self, clips: ClipStreams, configuration_checksum: int) -> Track:
        """The first clip comes before the images if it is shorter than they are."""
        samples = [
            sample + _sample_checksum(sample, configuration_checksum, index)
            for index, sample in enumerate(clips.samples)
        ]
        first_clip = samples[: clips.first_clip_samples]
        image_bytes = sum(len(image.data) for image in self.graph.outline.images)
        ranks = [_CLIP_RANK] * len(samples)
        if sum(map(len, first_clip)) < image_bytes:
            ranks[: len(first_clip)] = [_FIRST_CLIP_RANK] * len(first_clip)
        return Track(_uri(self.graph), clips.configuration, samples, clips.seconds, ranks)


def pack(avatar: Avatar, tolerance_mm: float, progress: Progress = unwatched) -> Packed:
    """In the newest version. An error that the avatar already has counts against the tolerance, up to half of it."""
    version = max(STREAM_SETS)
    avatar.check_limits()
    spent_mm = avatar.error_mm if avatar.error_mm <= tolerance_mm / 2 else 0
    streams, deviation = encode_avatar(avatar, tolerance_mm - spent_mm, version, progress)
    graph = SceneGraph(
        version=version,
        outline=replace(avatar, error_mm=avatar.error_mm + deviation.worst_mm),
        tolerance_mm=tolerance_mm,
        bones=streams.bones,
        bone_step=streams.bone_step,
        grid=streams.grid,
        stream_sizes=tuple(map(len, _geometry_streams(streams, version))),
        checksums=(),
        has_thumbnail=bool(avatar.component(Thumbnail).image),
    )
    return Packed(graph, streams, deviation).with_images_of(avatar)


def unpack(data: bytes, name: str, progress: Progress = unwatched) -> Opened:
    """`name` is for messages."""
    try:
        contents = container.read(data)
        graph = _read_graph(contents, name)
        streams, outline = _checked_parts(contents, graph)
        avatar = STREAM_SETS[graph.version].decode(streams, outline, progress)
    except DamagedFileError as error:
        raise AvaportError(f'"{name}" cannot be read, because {error}; copy or export it again.') from error
    except NewerFileError as error:
        raise AvaportError(f'"{name}" has format version {error}, and needs a newer Avaport; update it.') from error
    if graph.has_thumbnail:
        avatar = replace(avatar, images=avatar.images[:-1]).with_components(Thumbnail(avatar.images[-1]))
    return Opened(edits.without_dangling_names(avatar), graph.tolerance_mm, parts(data), graph.skipped)


def parts(data: bytes) -> dict[str, int]:
    """The bytes of each part of a sound file. They add up to its length."""
    contents = container.read(data)
    graph = _read_graph(contents, "")
    sizes = dict(zip(STREAM_SETS[graph.version].geometry, graph.stream_sizes, strict=True))
    sizes["clips"] = sum(len(track.configuration) + sum(map(len, track.samples)) for track in contents.tracks)
    sizes["textures"] = sum(len(contents.items[number]) for number in _image_items(graph))
    sizes["sketch"] = len(_sketch(contents, graph))
    sizes["preview"] = contents.video_bytes
    sizes["scene_graph"] = len(contents.items[_GRAPH_ITEM])
    sizes["container"] = len(data) - sum(sizes.values())
    return {name: size for name, size in sizes.items() if size}


def _geometry_streams(streams: Streams, version: int) -> list[bytes]:
    """In the file's order. One that has nothing to say is empty."""
    return [streams.geometry.get(name, b"") for name in STREAM_SETS[version].geometry]


def _graph_item(graph: SceneGraph) -> Item:
    xml = scene_graph.encode(graph)
    limits.XML_BYTES.check(len(xml))
    compressed = bytearray(zlib.compress(xml, zlib.Z_BEST_COMPRESSION, _GZIP_WINDOW_BITS))
    compressed[_GZIP_SYSTEM_BYTE] = _GZIP_UNKNOWN_SYSTEM  # so that every system writes the same bytes
    return Item("text/xml", bytes(compressed), "gzip", rank=_GRAPH_RANK)


def _read_graph(contents: Contents, name: str) -> SceneGraph:
    compressed = contents.items.get(_GRAPH_ITEM)
    if compressed is None or (contents.video_bytes and not compressed.startswith(_GZIP_MAGIC)):
        kind = "is a video with" if contents.video_bytes else "has"
        raise AvaportError(
            f'"{name}" {kind} no avatar in it; use the file that Avaport wrote, since video tools strip the avatar out.'
        )
    if compressed.startswith(_PACKED_SCENE_MAGIC):
        raise AvaportError(f'"{name}" is a packed scene; use unpack, and then open its document.')
    inflater = zlib.decompressobj(_GZIP_WINDOW_BITS)
    try:
        xml = inflater.decompress(compressed, limits.XML_BYTES.most + 1)
    except zlib.error as error:
        raise DamagedFileError("its scene graph fails its checksum") from error
    limits.XML_BYTES.check(len(xml), f'"{name}"')
    require(inflater.eof and not inflater.unused_data, "its scene graph is cut short")
    return scene_graph.decode(xml)


def _checked_parts(contents: Contents, graph: SceneGraph) -> tuple[Streams, Avatar]:
    """The streams, and the outline with its images. All have passed their checksums."""
    geometry = contents.items.get(_GEOMETRY_ITEM, b"")
    image_files = [contents.items.get(number, b"") for number in _image_items(graph)]
    configurations = [track.configuration for track in contents.tracks if track.uri == _uri(graph)]
    checksums = tuple(map(zlib.crc32, [geometry, *image_files, *configurations]))
    require(len(checksums) == len(graph.checksums), "its clips are missing")
    require(checksums == graph.checksums, "a part fails its checksum")
    require(graph.sketch in {None, zlib.crc32(_sketch(contents, graph))}, "a part fails its checksum")

    clips = _checked_clips(contents.tracks[0], checksums[-1]) if configurations else None
    streams = Streams(graph.version, graph.bones, graph.bone_step, graph.grid, _split_geometry(geometry, graph), clips)
    images = []
    for image, data in zip(graph.outline.images, image_files, strict=True):
        require(pictures.describe(data) == (image.mime, image.size), "an image is not what it claims")
        images.append(replace(image, data=data))
    return streams, replace(graph.outline, images=tuple(images))


def _checked_clips(track: Track, configuration_checksum: int) -> ClipStreams:
    samples = []
    for index, stored in enumerate(track.samples):
        sample = stored[:-_CHECKSUM_BYTES]
        checksum = stored[-_CHECKSUM_BYTES:]
        require(checksum == _sample_checksum(sample, configuration_checksum, index), "a clip fails its checksum")
        samples.append(sample)
    return ClipStreams(track.configuration, samples, [])


def _split_geometry(data: bytes, graph: SceneGraph) -> dict[str, bytes]:
    """The streams in the geometry item, by their name."""
    names = STREAM_SETS[graph.version].geometry
    sizes = graph.stream_sizes
    require(len(sizes) == len(names) and min(sizes) >= 0 and sum(sizes) == len(data), "its streams are miscounted")
    streams = {}
    start = 0
    for name, size in zip(names, sizes, strict=True):
        streams[name] = data[start : start + size]
        start += size
    return streams


def _image_items(graph: SceneGraph) -> range:
    return range(_FIRST_IMAGE_ITEM, _FIRST_IMAGE_ITEM + len(graph.outline.images))


def _sketch(contents: Contents, graph: SceneGraph) -> bytes:
    """It follows the images. Empty if there is none."""
    if graph.sketch is None:
        return b""
    return contents.items.get(_image_items(graph).stop, b"")


def _uri(graph: SceneGraph) -> str:
    return f"urn:avaport:{graph.version}"


def _sample_checksum(sample: bytes, configuration_checksum: int, index: int) -> bytes:
    """It also fails for a sample that is sound, but out of place or from another file."""
    start = (configuration_checksum + index) % 2**32
    return zlib.crc32(sample, start).to_bytes(_CHECKSUM_BYTES, "big")
