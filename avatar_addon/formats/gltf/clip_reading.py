"""A glTF's animations as clips.

Each channel has its own times, and holds a node's whole transform. A clip has one list of frames, and holds each
bone's change from rest. So all channels are sampled at the keys of all, and then restated against the rest pose.
"""

from dataclasses import replace

import numpy as np

from ...core import limits
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.clip import Clip, ShapeTrack, without_noise
from ...model.components.first_keys import LATEST_FIRST_KEY_SECONDS
from ...model.mesh import Mesh
from ...model.posing import world_matrices
from ...model.skeleton import Skeleton
from .channels import Channel
from .rig import ZERO_SCALE, Rig
from .terms import TRANSFORM_PATHS

_USUAL_RATES = (24.0, 30.0, 25.0, 60.0, 50.0)
"""Frames per second, in the order in which they are tried."""
_ON_FRAME = 4e-3
"""Frames. A key so near a whole frame lies on it, since the file has its time only in single precision."""
_MOST_KEYS = 0.9
"""The fraction of keys that must lie on the frames of a rate."""
_FAR_FROM_A_KEY = 0.49
"""Frames. A whole frame with no key so near is sampled too."""
_LEAST_SHEAR = 1e-3
"""In any element of a bone's matrix. Below it, the error is not worth posing the skeleton to measure."""
_EVEN_SCALE_TOLERANCE = 1e-4


def frame_rate(animations: dict[str, list[Channel]]) -> float:
    return usual_rate([_key_times(channels) for channels in animations.values()])


def usual_rate(times: list[Array]) -> float:
    """The first on whose frames nearly all keys lie. `times` has the (K,) ascending seconds of each clip."""
    since_start = np.concatenate([np.zeros(1), *(seconds - seconds[0] for seconds in times)])
    for rate in _USUAL_RATES:
        frames_off = np.abs((since_start * rate + 0.5) % 1 - 0.5)
        if np.mean(frames_off < _ON_FRAME) > _MOST_KEYS:
            return rate
    return _USUAL_RATES[0]


def start_seconds(channels: list[Channel]) -> float:
    """Where a clip begins: at 0, or at its first key if that comes only a frame later."""
    first = min(float(channel.seconds[0]) for channel in channels)
    return first if first <= LATEST_FIRST_KEY_SECONDS else 0.0


def sample_times(channels: list[Channel], fps: float) -> tuple[Array, Array]:
    """The clip's (F,) frames, and their (F,) times in the file's seconds: its keys, with long gaps filled.

    It holds its first pose until its first key comes.
    """
    seconds = np.union1d(_key_times(channels), [start_seconds(channels)])
    limits.FRAMES.check(int((seconds[-1] - seconds[0]) * fps), "A clip")
    keys = (seconds - seconds[0]) * fps
    is_on_frame = np.abs(keys - keys.round()) < _ON_FRAME
    keys = np.where(is_on_frame, keys.round(), keys)

    is_apart_from_next = np.diff(keys, append=np.inf) > _ON_FRAME
    keys = keys[is_apart_from_next]
    seconds = seconds[is_apart_from_next]

    whole_frames = np.arange(1.0, keys[-1])
    after = np.searchsorted(keys, whole_frames)
    to_nearest_key = np.minimum(whole_frames - keys[after - 1], keys[after] - whole_frames)
    frames = np.union1d(keys, whole_frames[to_nearest_key > _FAR_FROM_A_KEY])
    first_frame = round(seconds[0] * fps)
    return frames + first_frame, np.interp(frames, keys, seconds)


def read_clip(
    name: str, channels: list[Channel], rig: Rig, meshes: dict[int, Mesh], frames: Array, seconds: Array
) -> tuple[Clip, float]:
    """At (F,) frames with these (F,) times. `meshes` are by their node.

    Also how far a joint is off, in metres, where shear had to be dropped.
    """
    track_count = len(rig.bone_nodes) + sum(len(mesh.shape_keys) for mesh in meshes.values())
    limits.POSES.check(len(frames) * track_count, f'The clip "{name}"')
    of_nodes = _node_transforms(name, channels, rig, frames, seconds)
    shapes = _shape_tracks(channels, meshes, seconds)

    node_to_bone = rig.skeleton.unbind @ rig.world[rig.bone_nodes]  # the scale that a node has and its bone lacks
    parent_to_bone = node_to_bone @ rotations.invert(rig.local[rig.bone_nodes])
    bases = parent_to_bone @ of_nodes.bases() @ rotations.invert(node_to_bone)
    clip = replace(of_nodes.with_bases(bases), shapes=shapes)
    _restore_rotations(clip, of_nodes, parent_to_bone, node_to_bone)

    error = _shear_error(rig.skeleton, bases, clip.bases())
    extent = float(np.abs(rig.skeleton.heads).max(initial=0))
    return without_noise(clip, extent), error


def _key_times(channels: list[Channel]) -> Array:
    """(K,) the seconds at which any of them has a key, ascending."""
    return np.unique(np.concatenate([channel.seconds for channel in channels]))


def _node_transforms(name: str, channels: list[Channel], rig: Rig, frames: Array, seconds: Array) -> Clip:
    """A clip that holds the whole transform of each bone's node, in its parent's space, at (F,) times."""
    clip = Clip.still(name, frames, len(rig.bone_nodes))
    tracks = (clip.translations, clip.rotations, clip.scales)
    for part, track in enumerate(tracks):
        own_values = [rig.nodes.transforms[node][part] for node in rig.bone_nodes]
        track[:] = np.reshape(own_values, track.shape[1:])
    for channel in channels:
        if channel.path in TRANSFORM_PATHS and channel.node in rig.names:
            bone = rig.carriers[channel.node]
            part = TRANSFORM_PATHS.index(channel.path)
            tracks[part][:, bone] = channel.at(seconds)
            clip.stepped[bone, part] = channel.stepped
    return clip


def _shape_tracks(channels: list[Channel], meshes: dict[int, Mesh], seconds: Array) -> tuple[ShapeTrack, ...]:
    """Sampled at (F,) times. Of two channels for one mesh, the later counts."""
    tracks = {}
    for channel in channels:
        mesh = meshes.get(channel.node)
        if channel.path == "weights" and mesh:
            for key, values in zip(mesh.shape_keys[channel.first_target :], channel.at(seconds).T, strict=False):
                tracks[mesh.name, key.name] = ShapeTrack(mesh.name, key.name, values, channel.stepped)
    return tuple(tracks.values())


def _restore_rotations(clip: Clip, of_nodes: Clip, parent_to_bone: Array, node_to_bone: Array) -> None:
    """A matrix does not tell the turn of a bone whose scale is zero or negative, but the file does.

    It is copied into `clip` where both (B, 4, 4) changes of space scale evenly, so that turn and scale stay apart.
    """
    least_scales = of_nodes.scales.min(axis=(0, 2), initial=1)
    for bone in np.flatnonzero(least_scales < ZERO_SCALE):
        node_scale = node_to_bone[bone, 1, 1]
        _, turn, scales = rotations.decompose(parent_to_bone[bone] / node_scale)
        tolerance = _EVEN_SCALE_TOLERANCE * abs(node_scale)
        is_only_scaled = np.allclose(node_to_bone[bone, :3, :3], node_scale * np.eye(3), atol=tolerance)
        if is_only_scaled and np.ptp(scales) < _EVEN_SCALE_TOLERANCE:
            turns = rotations.multiply(turn, of_nodes.rotations[:, bone])
            clip.rotations[:, bone] = rotations.without_flips(turns)
            clip.scales[:, bone] = of_nodes.scales[:, bone] * scales


def _shear_error(skeleton: Skeleton, exact: Array, unsheared: Array) -> float:
    """How far apart a joint gets, in metres, between two (F, B, 4, 4) lists of the bones' changes from rest."""
    has_shear = np.abs(unsheared - exact).max(initial=0) > _LEAST_SHEAR
    if not has_shear:
        return 0.0
    differences = world_matrices(skeleton, exact) - world_matrices(skeleton, unsheared)
    return float(length(differences[..., :3, 3]).max())
