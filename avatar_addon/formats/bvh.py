"""Write BVH files, and set out any other in the one layout that Blender's importer reads reliably."""

import re
from dataclasses import replace

import numpy as np

from ..core import limits
from ..core.errors import AvaportError
from ..core.text import decode_text
from ..geometry import rotations
from ..geometry.arrays import Array
from ..model.clip import Clip
from ..model.posing import skinning_matrices
from ..model.skeleton import Skeleton

_MOTION = re.compile(r"\bMOTION\s+Frames\s*:?\s*(\d{1,12})\s+Frame\s*Time\s*:?\s*(\S+)", re.IGNORECASE)
_TOKEN = re.compile(
    r"\s*(?:(?P<joint>ROOT|JOINT)\s+(?P<name>[^{}\n]+?)\s*\{|(?P<end>End\s+Site)[^{}\n]*\s*\{|(?P<close>\})"
    r"|OFFSET(?P<offset>(?:\s+[^\s{}]+){3})|CHANNELS\s+(?P<count>\d)(?P<channels>(?:\s+[XYZ](?:position|rotation))*))",
    re.IGNORECASE,
)
_DEEPEST = 400  # Blender's importer recurses


def tidy(data: bytes, name: str) -> tuple[str, float]:
    """The file's text, and its seconds per frame."""

    def refuse(fault: str) -> AvaportError:
        return AvaportError(f'"{name}" is not a whole BVH file: {fault}. Export it again.')

    text = decode_text(data).strip()
    motion = _MOTION.search(text)
    if not text.upper().startswith("HIERARCHY"):
        raise refuse("it does not begin with HIERARCHY")
    if not motion:
        raise refuse('it has no MOTION section with "Frames" and "Frame Time"')
    frames = limits.FRAMES.check(int(motion[1]), f'"{name}"')
    try:
        lines, given = _hierarchy(text[len("HIERARCHY") : motion.start()].rstrip(), name)
        channels = sum(given)
        (frame_time,) = _numbers(motion[2])
        limits.POSES.check(frames * channels // 3, f'"{name}"')
        values = _numbers(text[motion.end() :])
    except ValueError as error:
        raise refuse(str(error)) from error
    if not frames:
        raise refuse("it has no frames")
    if not 1e-4 <= frame_time <= 10:
        raise refuse(f"its frame time is {frame_time:g} seconds")
    if len(values) != frames * channels:
        raise refuse(f"it promises {frames} frames of {channels} numbers and holds {len(values) / channels:g}")
    table = np.zeros((frames, len(given)))
    table[:, given] = values.reshape(frames, channels)
    rows = (" ".join(map(repr, row)) for row in table.tolist())
    return "\n".join(
        ["HIERARCHY", *lines, "MOTION", f"Frames: {frames}", f"Frame Time: {frame_time}", *rows, ""]
    ), frame_time


def _numbers(text: str) -> np.ndarray:
    words = text.replace(",", ".").split()
    try:
        values = np.array(words, np.float64)
    except ValueError as error:
        raise ValueError(f"{str(error).rpartition(': ')[2][:40]} is not a number") from error
    if not np.isfinite(values).all():
        raise ValueError("it holds a value that is not a number")
    return values


def _hierarchy(text: str, name: str) -> tuple[list[str], list[bool]]:
    """Its lines, and which of their channels the file has. Blender's importer needs all three rotations or none."""
    lines: list[str] = []
    channels: list[bool] = []
    place = depth = joints = 0
    while place < len(text):
        token = _TOKEN.match(text, place)
        if not token:
            raise ValueError(f'"{text[place:].split()[0][:40]}" is out of place in its hierarchy')
        place = token.end()
        if token["joint"] or token["end"]:
            lines += [f"{token['joint'].upper()} {token['name']}" if token["joint"] else "End Site", "{"]
            depth += 1
            joints = limits.BONES.check(joints + bool(token["joint"]), f'"{name}"')
        elif token["close"]:
            lines.append("}")
            depth -= 1
        elif token["offset"]:
            lines.append("OFFSET " + " ".join(map(repr, _numbers(token["offset"]).tolist())))
        else:
            names = [word.capitalize() for word in token["channels"].split()]
            if len(names) != int(token["count"]):
                raise ValueError(f"a joint promises {token['count']} channels and names {len(names)}")
            lacking = [axis + "rotation" for axis in "ZXY" if axis + "rotation" not in names]
            added = lacking if len(lacking) < 3 else []
            lines.append(f"CHANNELS {len(names + added)} {' '.join(names + added)}")
            channels += [True] * len(names) + [False] * len(added)
        if not 0 <= depth <= _DEEPEST:
            break
    if depth or not channels:
        raise ValueError("its braces do not pair up, or nest too deeply" if depth else "it has no channels")
    return lines, channels


def encode(skeleton: Skeleton, clip: Clip, fps: float) -> bytes:
    """The clip's frames are whole and one apart. The file is Y up; it holds no scale."""
    up = rotations.affine(rotations.Z_TO_Y_UP, np.zeros(3))
    skinning = up @ skinning_matrices(skeleton, replace(clip, scales=np.ones_like(clip.scales))) @ up.T
    heads, tails = (points @ up[:3, :3].T for points in (skeleton.heads, skeleton.tails))
    roots = np.flatnonzero(skeleton.parents < 0).tolist()
    lines, columns = ["HIERARCHY"], []

    def write(depth: int, *words: object) -> None:
        lines.append("\t" * depth + " ".join(f"{word:.7g}" if isinstance(word, float) else str(word) for word in words))

    def open_joint(depth: int, name: str, offset: Array, slides: bool) -> None:
        write(depth, "JOINT" if depth else "ROOT", "_".join(re.sub("[{}]", " ", name).split()) or "_")
        write(depth, "{")
        write(depth + 1, "OFFSET", *offset.tolist())
        write(
            depth + 1, "CHANNELS", "6 Xposition Yposition Zposition" if slides else 3, "Zrotation Xrotation Yrotation"
        )

    if len(roots) > 1:
        open_joint(0, "Origin", np.zeros(3), True)
        columns.append(np.zeros((len(clip.frames), 6)))
    waiting = [(root, int(len(roots) > 1)) for root in reversed(roots)]
    while waiting:
        bone, depth = waiting.pop()
        if bone < 0:
            write(depth, "}")
            continue
        parent = skeleton.parents[bone]
        origin, slides = heads[parent] if parent >= 0 else 0, parent < 0 or bool(clip.translations[:, bone].any())
        local = rotations.invert(skinning[:, parent]) @ skinning[:, bone] if parent >= 0 else skinning[:, bone]
        open_joint(depth, skeleton.names[bone], heads[bone] - origin, slides)
        if slides:
            columns.append(rotations.transform(local, heads[bone]) - np.asarray(origin))
        columns.append(_zxy_degrees(local))
        if not skeleton.children[bone]:
            write(depth + 1, "End Site")
            write(depth + 1, "{")
            write(depth + 2, "OFFSET", *(tails[bone] - heads[bone]).tolist())
            write(depth + 1, "}")
        waiting += [(-1, depth), *((child, depth + 1) for child in reversed(skeleton.children[bone]))]
    lines += ["}"] * (len(roots) > 1) + ["MOTION", f"Frames: {len(clip.frames)}", f"Frame Time: {1 / fps:.9g}"]
    for row in (np.hstack(columns).round(9) + 0.0).tolist():
        write(0, *row)
    return "\n".join([*lines, ""]).encode()


def _zxy_degrees(matrices: Array) -> Array:
    y = np.arctan2(-matrices[:, 2, 0], matrices[:, 2, 2])
    cos, sin = np.cos(y)[:, None], np.sin(y)[:, None]
    first, last = (matrices[:, :3, 0] * a + matrices[:, :3, 2] * b for a, b in ((cos, sin), (-sin, cos)))
    z, x = np.arctan2(first[:, 1], first[:, 0]), np.arctan2(matrices[:, 2, 1], last[:, 2])
    return np.degrees(np.unwrap(np.column_stack([z, x, y]), axis=0))
