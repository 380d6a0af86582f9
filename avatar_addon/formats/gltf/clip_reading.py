"""A glTF's animations as clips."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...model.clip import Clip, ShapeTrack, brackets, without_noise
from ...model.mesh import Mesh
from ...model.posing import world_matrices
from .entries import Entry
from .nodes import Nodes, Rig

PARTS = ("translation", "rotation", "scale")
_USUAL_RATES = (24.0, 30.0, 25.0, 60.0, 50.0)
_ON_FRAME = 4e-3


@dataclass(frozen=True)
class Channel:
    node: int
    path: str
    seconds: Array
    values: Array
    """(K, 3, W) for a cubic one, with each value between its tangents; else (K, 1, W). Quaternions begin with W."""
    stepped: bool
    spherical: bool
    """glTF lets a turn between keys be a slerp, as VRM apps have it, or a normalised line, as Blender has it."""

    def at(self, seconds: Array) -> Array:
        is_plain = self.values.shape[1] == 1
        if is_plain and (np.array_equal(self.seconds, seconds) or (self.values == self.values[0]).all()):
            values = (
                self.values[:, 0] if len(self.values) == len(seconds) else self.values[0].repeat(len(seconds), axis=0)
            )
            return unit(values) if self.path == "rotation" else values
        before, after, share = brackets(self.seconds * 100, seconds * 100)  # it allows a thousandth of a frame
        start, end, s = self.values[before], self.values[after], share[:, None] * (not self.stepped)
        if not is_plain:
            span = (self.seconds[after] - self.seconds[before])[:, None]
            leaning = span * s * (1 - s) * ((1 - s) * start[:, 2] - s * end[:, 0])
            values = start[:, 1] + (end[:, 1] - start[:, 1]) * s * s * (3 - 2 * s) + leaning
            return unit(values) if self.path == "rotation" else np.asarray(values)
        start, end = start[:, 0], end[:, 0]
        if self.path != "rotation":
            return np.asarray(start + (end - start) * s)
        if self.spherical:
            return rotations.slerp(unit(start), unit(end), s[:, 0])
        return unit(start * (1 - s) + end * np.copysign(s, dot(start, end)[:, None]))


def read_channels(nodes: Nodes, report: Report, *, spherical: bool) -> dict[str, list[Channel]]:
    """Of each animation, by its name."""
    document, shown, total = nodes.document, set(nodes.order), 0
    limits.CLIPS.check(document.root.count("animations"), f'"{document.path}"')
    animations, found = document.root.rows("animations"), dict[str, list[Channel]]()
    names = distinct([entry.text("name")[:200] or f"Anim_{index}" for index, entry in enumerate(animations)])
    for name, animation in zip(names, animations, strict=True):
        channels = []
        for channel in animation.rows("channels"):
            node, path = channel.table("target").index("node", "nodes"), channel.table("target").text("path")
            if node is None or path not in (*PARTS, "weights"):
                report.warn(f'What the clip "{name}" does to materials, lights or cameras is not carried.')
            elif node in shown:
                sampler = animation.row("samplers", channel.need("sampler", animation.count("samplers")))
                channels.append(_channel(nodes, node, path, sampler, spherical))
                total = limits.POSES.check(total + channels[-1].values.size // 10, f'"{document.path}"')
        found |= {name: channels} if channels else {}
    return found


def _channel(nodes: Nodes, node: int, path: str, sampler: Entry, spherical: bool) -> Channel:
    kind = sampler.choice("interpolation", ("LINEAR", "STEP", "CUBICSPLINE"), "LINEAR")
    width, per_key = {"weights": 1, "rotation": 4}.get(path, 3), 3 if kind == "CUBICSPLINE" else 1
    seconds, values = (
        nodes.document.floats(sampler, "input", 1).ravel(),
        nodes.document.floats(sampler, "output", width),
    )
    require(len(seconds) and (np.diff(seconds) >= 0).all(), f"the times of {sampler.place} do not ascend")
    each, spare = divmod(len(values), len(seconds) * per_key)
    require(
        not spare and (each == 1 or (each and path == "weights")), f"{sampler.place} has not one value for each time"
    )
    values = values.reshape(len(seconds), per_key, -1)
    values = values[..., [3, 0, 1, 2]] if path == "rotation" else values
    return Channel(node, path, seconds, values, kind == "STEP", spherical)


def moving_nodes(nodes: Nodes, animations: dict[str, list[Channel]]) -> set[int]:
    """Exporters also key nodes that stay where they are."""

    def moves(channel: Channel) -> bool:
        values, stored = (
            channel.values[:, channel.values.shape[1] // 2],
            nodes.stored[channel.node][PARTS.index(channel.path)],
        )
        signs = np.sign(values @ stored)[:, None] if channel.path == "rotation" else 1
        return bool(np.abs(values * signs - stored).max() > 1e-5 * max(0.1, *np.abs(stored)))

    moving = set[int]()
    for channel in (channel for channels in animations.values() for channel in channels):
        if channel.path in PARTS and channel.node not in moving and moves(channel):
            moving.add(channel.node)
    return moving


def frame_rate(animations: dict[str, list[Channel]]) -> float:
    return usual_rate([_key_times(channels) for channels in animations.values()])


def usual_rate(times: list[Array]) -> float:
    """The first on whose frames nearly all keys of these clips lie."""
    since = np.concatenate([np.zeros(1), *(seconds - seconds[0] for seconds in times)])
    shares = [np.mean(np.abs((since * rate + 0.5) % 1 - 0.5) < _ON_FRAME) for rate in _USUAL_RATES]
    return next((rate for rate, share in zip(_USUAL_RATES, shares, strict=True) if share > 0.9), _USUAL_RATES[0])


def _key_times(channels: list[Channel]) -> Array:
    return np.unique(np.concatenate([channel.seconds for channel in channels]))


def moments(channels: list[Channel], fps: float) -> tuple[Array, Array]:
    """The clip's frames, and when they are in the file's seconds: its keys, with long gaps filled."""
    seconds = _key_times(channels)
    limits.FRAMES.check(int((seconds[-1] - seconds[0]) * fps), "A clip")
    keys = (seconds - seconds[0]) * fps
    keys = np.where(np.abs(keys - keys.round()) < _ON_FRAME, keys.round(), keys)
    last = np.diff(keys, append=np.inf) > _ON_FRAME
    keys, seconds, whole = keys[last], seconds[last], np.arange(1.0, keys[-1])
    after = np.searchsorted(keys, whole)
    lonely = whole[np.minimum(whole - keys[after - 1], keys[after] - whole) > 0.49]
    frames = np.union1d(keys, lonely)
    return frames + round(seconds[0] * fps), np.interp(frames, keys, seconds)


def read_clip(name: str, channels: list[Channel], rig: Rig, meshes: dict[int, Mesh], fps: float) -> tuple[Clip, float]:
    """`meshes` are by their node. Also how far a joint is off, in metres, where shear had to be dropped."""
    frames, seconds = moments(channels, fps)
    skeleton, bones = rig.skeleton, rig.bone_nodes
    limits.POSES.check(
        len(frames) * (len(bones) + sum(len(mesh.shape_keys) for mesh in meshes.values())), f'The clip "{name}"'
    )
    clip, shapes = Clip.still(name, frames, len(bones)), {}
    parts = [clip.translations, clip.rotations, clip.scales]
    for part, values in enumerate(parts):
        values[:] = np.reshape([rig.nodes.stored[node][part] for node in bones], values.shape[1:])
    for channel in channels:
        if channel.path == "weights" and (mesh := meshes.get(channel.node)):
            for key, values in zip(mesh.shape_keys, channel.at(seconds).T, strict=False):
                shapes[mesh.name, key.name] = ShapeTrack(mesh.name, key.name, values, channel.stepped)
        elif channel.path in PARTS and channel.node in rig.names:
            bone, part = rig.carriers[channel.node], PARTS.index(channel.path)
            parts[part][:, bone], clip.stepped[bone, part] = channel.at(seconds), channel.stepped
    leftover = skeleton.unbind @ rig.world[bones]  # the scale that a node has and its bone lacks
    inward = leftover @ rotations.invert(rig.local[bones])
    bases = inward @ clip.bases() @ rotations.invert(leftover)
    result = replace(clip.with_bases(bases), shapes=tuple(shapes.values()))
    _restore_turns(result, clip, inward, leftover)
    gap = 0.0
    if np.abs(result.bases() - bases).max(initial=0) > 1e-3:
        truth, reached = (world_matrices(skeleton, each) for each in (bases, result.bases()))
        gap = float(length((truth - reached)[..., :3, 3]).max())
    return without_noise(result, float(np.abs(skeleton.heads).max(initial=0))), gap


def _restore_turns(clip: Clip, stored: Clip, inward: Array, leftover: Array) -> None:
    """A matrix does not tell the turn of a bone whose scale is zero or negative, but the file does."""
    for bone in np.flatnonzero(stored.scales.min(axis=(0, 2), initial=1) < 1e-6):
        scale = leftover[bone, 1, 1]
        _, turn, scales = rotations.decompose(inward[bone] / scale)
        if np.allclose(leftover[bone, :3, :3], scale * np.eye(3), atol=1e-4 * abs(scale)) and np.ptp(scales) < 1e-4:
            clip.rotations[:, bone] = rotations.without_flips(rotations.multiply(turn, stored.rotations[:, bone]))
            clip.scales[:, bone] = stored.scales[:, bone] * scales
