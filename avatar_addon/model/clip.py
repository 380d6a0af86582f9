"""Motion, sampled at explicit frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

import numpy as np

from ..core.errors import SettingsError
from ..core.report import listed
from ..geometry import rotations
from ..geometry.arrays import Array

TRANSLATION, ROTATION, SCALE = range(3)


@dataclass(frozen=True, eq=False)
class ShapeTrack:
    mesh: str
    key: str
    values: Array
    """(F,)"""
    stepped: bool = False
    face_action: str = ""
    """The name of the `FaceAction` that holds this track in Blender; empty for the clip's own action."""


@dataclass(frozen=True)
class FaceAction:
    """A face action that plays with a clip, under its own name and over its own frames."""

    name: str
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Clip:
    """Each bone's change from rest, in its own axes, as a Blender pose bone holds it."""

    name: str
    frames: Array
    """(F,) ascending, at the avatar's frame rate. They need not be whole or evenly spaced."""
    translations: Array
    """(F, B, 3)"""
    rotations: Array
    """(F, B, 4)"""
    scales: Array
    """(F, B, 3)"""
    stepped: Array
    """(B, 3) whether each bone's translation, rotation and scale hold between frames."""
    shapes: tuple[ShapeTrack, ...] = ()
    face_actions: tuple[FaceAction, ...] = field(default=())

    @staticmethod
    def still(name: str, frames: Array, bones: int) -> "Clip":
        shape = (len(frames), bones)
        turns = np.tile(rotations.NO_TURN, (*shape, 1))
        return Clip(name, frames, np.zeros((*shape, 3)), turns, np.ones((*shape, 3)), np.zeros((bones, 3), bool))

    @property
    def span(self) -> float:
        """Its length in frames."""
        return float(self.frames[-1] - self.frames[0])

    def bases(self) -> Array:
        """(F, B, 4, 4)"""
        return rotations.compose(self.translations, self.rotations, self.scales)

    def with_bases(self, bases: Array) -> "Clip":
        translations, turns, scales = rotations.decompose(bases)
        stepped = self.stepped if len(self.stepped) == bases.shape[1] else np.zeros((bases.shape[1], 3), bool)
        return replace(
            self, translations=translations, rotations=rotations.without_flips(turns), scales=scales, stepped=stepped
        )

    def of_bones(self, sources: Array) -> "Clip":
        """For another list of bones: each moves as the old bone of that number, or stays still for -1."""
        still = Clip.still(self.name, self.frames, 1)
        parts = ("translations", "rotations", "scales")
        tracks = {
            name: np.concatenate([getattr(self, name), getattr(still, name)], axis=1)[:, sources] for name in parts
        }
        return replace(self, stepped=np.concatenate([self.stepped, still.stepped])[sources], **tracks)

    def in_axes(self, turns: Array) -> "Clip":
        """The same motion for bones whose axes differ a little; (B, 3, 3) `turns` go from the old axes to the new."""
        moves, axes = (np.einsum("bij,fbj->fbi", turns, v) for v in (self.translations, self.rotations[..., 1:]))
        return replace(self, translations=moves, rotations=np.concatenate([self.rotations[..., :1], axes], axis=2))

    def retimed(self, factor: float, shift: float = 0.0) -> "Clip":
        """With every frame number shifted and then multiplied."""
        face_actions = (
            FaceAction(c.name, (c.start + shift) * factor, (c.end + shift) * factor) for c in self.face_actions
        )
        return replace(self, frames=(self.frames + shift) * factor, face_actions=tuple(face_actions))

    def take(self, rows: Array | slice) -> "Clip":
        return replace(
            self,
            frames=self.frames[rows],
            translations=self.translations[rows],
            rotations=self.rotations[rows],
            scales=self.scales[rows],
            shapes=tuple(replace(track, values=track.values[rows]) for track in self.shapes),
        )

    def at(self, frames: Array) -> "Clip":
        """Resample: linear, and slerp for rotations. The ends hold."""
        before, after, share = brackets(self.frames, frames)
        start, end = self.take(before), self.take(after)
        shares = share[:, None, None] * ~self.stepped

        def blend(a: Array, b: Array, part: int) -> Array:
            return a + (b - a) * shares[..., part, None]

        return replace(
            self,
            frames=frames,
            translations=blend(start.translations, end.translations, TRANSLATION),
            rotations=rotations.slerp(start.rotations, end.rotations, shares[..., ROTATION]),
            scales=blend(start.scales, end.scales, SCALE),
            shapes=tuple(
                a if a.stepped else replace(a, values=a.values + (b.values - a.values) * share)
                for a, b in zip(start.shapes, end.shapes, strict=True)
            ),
        )

    def shape_values(self, mesh: str, row: int) -> dict[str, float]:
        return {track.key: float(track.values[row]) for track in self.shapes if track.mesh == mesh}


def brackets(samples: Array, frames: Array) -> tuple[Array, Array, Array]:
    """For each frame: the samples before and after it, and how far it is from one to the other."""
    before = np.clip(np.searchsorted(samples, frames + 1e-3) - 1, 0, len(samples) - 1)
    after = np.minimum(before + 1, len(samples) - 1)
    share = (frames - samples[before]) / np.maximum(samples[after] - samples[before], 1e-9)
    return before, after, np.clip(share, 0, 1)


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_ClipLike = TypeVar("_ClipLike", bound=_Named)


def chosen_by_name(clips: Sequence[_ClipLike], names: Sequence[str] | None) -> list[_ClipLike]:
    """None chooses all."""
    known = [clip.name for clip in clips]
    if unknown := [name for name in names or () if name not in known]:
        raise SettingsError(f"The avatar has no clip named {listed(unknown)}; it has {listed(known, 12) or 'none'}.")
    return [clip for clip in clips if names is None or clip.name in names]


def without_noise(clip: Clip, extent: float) -> Clip:
    """Single precision makes still channels tremble. `extent` is how far from the origin the bones go."""

    def settled(values: Array, rest: Array | float, noise: float) -> Array:
        return np.where((np.abs(values - rest) < noise).all(axis=(0, 2))[None, :, None], rest, values)

    return replace(
        clip,
        translations=settled(clip.translations, 0.0, 2e-6 * extent),
        rotations=settled(clip.rotations, rotations.NO_TURN, 2e-6),
        scales=settled(clip.scales, 1.0, 1e-5),
    )


def moved_parts(clips: Sequence[Clip], bones: int) -> Array:
    """(B, 3) whether any clip takes each bone's translation, rotation and scale away from rest."""
    moved, rest = np.zeros((bones, 3), bool), Clip.still("", np.zeros(1), bones)
    for clip in clips:
        for part, name in enumerate(("translations", "rotations", "scales")):
            moved[:, part] |= (np.abs(getattr(clip, name) - getattr(rest, name)) > 1e-9).any(axis=(0, 2))
    return moved
