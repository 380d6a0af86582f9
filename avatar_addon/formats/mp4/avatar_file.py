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
from .scene_graph import SceneGraph

_GZIP = 31
_SKETCH, _GEOMETRY, _FIRST_CLIP, _IMAGES, _CLIPS, _THUMBNAIL = range(1, 7)
"""The order in which a player has most use for them."""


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
        images = (*avatar.images, *filter(None, [avatar.component(Thumbnail).image]))
        outline = replace(self.graph.outline, images=images).with_components(avatar.component(Thumbnail))
        return replace(self, graph=replace(self.graph, outline=outline))

    @property
    def bytes_to_move(self) -> int:
        """About how much of the file a player needs before the avatar is there, and plays its first clip."""
        clips = self.streams.clips
        first = [clips.configuration, *clips.samples[: clips.first_clip_samples]] if clips else []
        return sum(map(len, [*self.streams.geometry.values(), *first]))

    def write(self, preview: bytes = b"", sketch: bytes = b"") -> bytes:
        images, clips = self.graph.outline.images, self.streams.clips
        geometry = (self.streams.geometry.get(name, b"") for name in STREAM_SETS[self.graph.version].geometry)
        items = [container.Item(kinds.AVATAR_MIME, b"".join(geometry), rank=_GEOMETRY)]
        items += [container.Item(image.mime, image.data, rank=_IMAGES) for image in images]
        if self.graph.has_thumbnail:
            items[-1] = replace(items[-1], rank=_THUMBNAIL)
        checksums, track = [zlib.crc32(item.data) for item in items], None
        if clips:
            checksums.append(zlib.crc32(clips.configuration))
            samples = [sample + _seal(sample, checksums[-1], index) for index, sample in enumerate(clips.samples)]
            is_short = sum(map(len, samples[: clips.first_clip_samples])) < sum(len(image.data) for image in images)
            ranks = [_FIRST_CLIP if is_short and n < clips.first_clip_samples else _CLIPS for n in range(len(samples))]
            track = container.Track(_uri(self.graph), clips.configuration, samples, clips.seconds, ranks)
        items += [container.Item("application/mp4", sketch, rank=_SKETCH)] if sketch else []
        graph = replace(self.graph, checksums=tuple(checksums), sketch=zlib.crc32(sketch) if sketch else None)
        limits.XML_BYTES.check(len(xml := scene_graph.encode(graph)))
        packed = bytearray(zlib.compress(xml, 9, _GZIP))
        packed[9] = 255  # the header's "unknown system", so that every system writes the same bytes
        return container.write([container.Item("text/xml", bytes(packed), "gzip"), *items], track, preview)


def pack(avatar: Avatar, tolerance_mm: float, progress: Progress = unwatched) -> Packed:
    """In the newest version. An error that the avatar already has counts against the tolerance, up to half of it."""
    version = max(STREAM_SETS)
    avatar.check_limits()
    spent = avatar.error_mm if avatar.error_mm <= tolerance_mm / 2 else 0
    streams, deviation = encode_avatar(avatar, tolerance_mm - spent, version, progress)
    outline = replace(avatar, error_mm=avatar.error_mm + deviation.worst_mm)
    thumbnail = avatar.component(Thumbnail).image
    sizes = tuple(len(streams.geometry.get(name, b"")) for name in STREAM_SETS[version].geometry)
    graph = SceneGraph(
        version, outline, tolerance_mm, streams.bones, streams.bone_step, streams.grid, sizes, (), bool(thumbnail)
    )
    return Packed(graph, streams, deviation).with_images_of(avatar)


def unpack(data: bytes, name: str, progress: Progress = unwatched) -> Opened:
    """`name` is for messages."""
    try:
        contents = container.read(data)
        graph = _graph(contents, name)
        avatar = STREAM_SETS[graph.version].decode(*_checked(contents, graph), progress)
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
    graph = _graph(contents, "")
    sizes = dict(zip(STREAM_SETS[graph.version].geometry, graph.stream_sizes, strict=True))
    sizes["clips"] = sum(len(part) for track in contents.tracks for part in (track.configuration, *track.samples))
    sizes["textures"] = sum(len(contents.items[3 + index]) for index in range(len(graph.outline.images)))
    sizes["sketch"] = len(_sketch(contents, graph))
    sizes |= {"preview": contents.video_bytes, "scene_graph": len(contents.items[1])}
    return {name: size for name, size in (sizes | {"container": len(data) - sum(sizes.values())}).items() if size}


def _graph(contents: container.Contents, name: str) -> SceneGraph:
    if 1 not in contents.items or (contents.video_bytes and not contents.items[1].startswith(b"\x1f\x8b")):
        kind = "is a video with" if contents.video_bytes else "has"
        raise AvaportError(
            f'"{name}" {kind} no avatar in it; use the file that Avaport wrote, since video tools strip the avatar out.'
        )
    if contents.items[1].startswith(b"AVSC"):
        raise AvaportError(f'"{name}" is a packed scene; use unpack, and then open its document.')
    inflater = zlib.decompressobj(_GZIP)
    try:
        xml = inflater.decompress(contents.items[1], limits.XML_BYTES.most + 1)
    except zlib.error as error:
        raise DamagedFileError("its scene graph fails its checksum") from error
    limits.XML_BYTES.check(len(xml), f'"{name}"')
    require(inflater.eof and not inflater.unused_data, "its scene graph is cut short")
    return scene_graph.decode(xml)


def _checked(contents: container.Contents, graph: SceneGraph) -> tuple[Streams, Avatar]:
    outline = graph.outline
    items = [contents.items.get(number, b"") for number in range(2, 3 + len(outline.images))]
    configurations = [track.configuration for track in contents.tracks if track.uri == _uri(graph)]
    require(len(items) + len(configurations) == len(graph.checksums), "its clips are missing")
    require(tuple(map(zlib.crc32, items + configurations)) == graph.checksums, "a part fails its checksum")
    require(graph.sketch in {None, zlib.crc32(_sketch(contents, graph))}, "a part fails its checksum")
    clips = None
    if configurations:
        samples = contents.tracks[0].samples
        sealed = all(_seal(s[:-4], graph.checksums[-1], index) == s[-4:] for index, s in enumerate(samples))
        require(sealed, "a clip fails its checksum")
        clips = ClipStreams(configurations[0], [sample[:-4] for sample in samples], [])
    names, sizes, geometry, start = STREAM_SETS[graph.version].geometry, graph.stream_sizes, {}, 0
    require(len(sizes) == len(names) and min(sizes) >= 0 and sum(sizes) == len(items[0]), "its streams are miscounted")
    for stream, size in zip(names, sizes, strict=True):
        geometry[stream] = items[0][start : (start := start + size)]
    images = tuple(replace(image, data=data) for image, data in zip(outline.images, items[1:], strict=True))
    require(all(pictures.describe(i.data) == (i.mime, i.size) for i in images), "an image is not what it claims")
    return Streams(graph.version, graph.bones, graph.bone_step, graph.grid, geometry, clips), replace(
        outline, images=images
    )


def _sketch(contents: container.Contents, graph: SceneGraph) -> bytes:
    return b"" if graph.sketch is None else contents.items.get(3 + len(graph.outline.images), b"")


def _uri(graph: SceneGraph) -> str:
    return f"urn:avaport:{graph.version}"


def _seal(sample: bytes, checksum: int, index: int) -> bytes:
    return zlib.crc32(sample, (checksum + index) & 0xFFFFFFFF).to_bytes(4, "big")
