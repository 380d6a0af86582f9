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
"""The columns of `Clip.stepped`."""
_SAME_FRAME = 1e-3
"""In frames. One that falls this little short of a sample counts as on it, so that rounding cannot delay a step."""
_TRANSLATION_NOISE = 2e-6
"""As a share of the skeleton's extent."""
_ROTATION_NOISE = 2e-6
_SCALE_NOISE = 1e-5
_LEAST_MOVE = 1e-9
_MOST_NAMES_LISTED = 12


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
    """(F, B, 4) unit quaternions, with W first."""
    scales: Array
    """(F, B, 3)"""
    stepped: Array
    """(B, 3) whether each bone's translation, rotation and scale hold between frames."""
    shapes: tuple[ShapeTrack, ...] = ()
    face_actions: tuple[FaceAction, ...] = field(default=())

    @staticmethod
    def still(name: str, frames: Array, bones: int) -> "Clip":
        """So many bones at rest on these (F,) frames."""
        shape = (len(frames), bones)
        return Clip(
            name,
            frames,
            translations=np.zeros((*shape, 3)),
            rotations=np.tile(rotations.NO_TURN, (*shape, 1)),
            scales=np.ones((*shape, 3)),
            stepped=np.zeros((bones, 3), bool),
        )

    @property
    def span(self) -> float:
        """Its length in frames."""
        return float(self.frames[-1] - self.frames[0])

    def bases(self) -> Array:
        """(F, B, 4, 4) each bone's change from rest as one matrix, like Blender's `matrix_basis`."""
        return rotations.compose(self.translations, self.rotations, self.scales)

    def with_bases(self, bases: Array) -> "Clip":
        """With the motion of (F, B, 4, 4) `bases`. If the number of bones changes, none is stepped."""
        translations, turns, scales = rotations.decompose(bases)
        bones = bases.shape[1]
        stepped = self.stepped if len(self.stepped) == bones else np.zeros((bones, 3), bool)
        turns = rotations.without_flips(turns)
        return replace(self, translations=translations, rotations=turns, scales=scales, stepped=stepped)

    def of_bones(self, sources: Array) -> "Clip":
        """For another list of bones: each moves as the old bone that (B,) `sources` names, or stays still for -1."""
        still = Clip.still(self.name, self.frames, 1)  # it goes last, where -1 finds it
        return replace(
            self,
            translations=np.concatenate([self.translations, still.translations], axis=1)[:, sources],
            rotations=np.concatenate([self.rotations, still.rotations], axis=1)[:, sources],
            scales=np.concatenate([self.scales, still.scales], axis=1)[:, sources],
            stepped=np.concatenate([self.stepped, still.stepped])[sources],
        )

    def in_axes(self, turns: Array) -> "Clip":
        """The same motion for bones whose axes differ a little; (B, 3, 3) `turns` go from the old axes to the new."""
        translations = np.einsum("bij,fbj->fbi", turns, self.translations)
        vector_parts = np.einsum("bij,fbj->fbi", turns, self.rotations[..., 1:])
        quaternions = np.concatenate([self.rotations[..., :1], vector_parts], axis=2)
        return replace(self, translations=translations, rotations=quaternions)

    def retimed(self, factor: float, shift: float = 0.0) -> "Clip":
        """With every frame number shifted and then multiplied."""
        face_actions = (
            FaceAction(action.name, (action.start + shift) * factor, (action.end + shift) * factor)
            for action in self.face_actions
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
        """Resample at (F,) frames: linear, and slerp for rotations. The ends hold."""
        before, after, fractions = brackets(self.frames, frames)
        start = self.take(before)
        end = self.take(after)
        by_part = fractions[:, None, None] * ~self.stepped  # (F, B, 3); a stepped part stays at `start`

        def blend(first: Array, second: Array, part: int) -> Array:
            return first + (second - first) * by_part[..., part, None]

        def blend_track(first: ShapeTrack, second: ShapeTrack) -> ShapeTrack:
            if first.stepped:
                return first
            return replace(first, values=first.values + (second.values - first.values) * fractions)

        return replace(
            self,
            frames=frames,
            translations=blend(start.translations, end.translations, TRANSLATION),
            rotations=rotations.slerp(start.rotations, end.rotations, by_part[..., ROTATION]),
            scales=blend(start.scales, end.scales, SCALE),
            shapes=tuple(map(blend_track, start.shapes, end.shapes)),
        )

    def shape_values(self, mesh: str, row: int) -> dict[str, float]:
        return {track.key: float(track.values[row]) for track in self.shapes if track.mesh == mesh}


def brackets(samples: Array, frames: Array) -> tuple[Array, Array, Array]:
    """Place (F,) frames among (S,) ascending samples.

    Returns, (F,) each: the index of the sample before, that of the one after, and the fraction of the way between them.
    """
    last = len(samples) - 1
    before = np.clip(np.searchsorted(samples, frames + _SAME_FRAME) - 1, 0, last)
    after = np.minimum(before + 1, last)
    fractions = (frames - samples[before]) / np.maximum(samples[after] - samples[before], 1e-9)
    return before, after, np.clip(fractions, 0, 1)


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_ClipLike = TypeVar("_ClipLike", bound=_Named)


def chosen_by_name(clips: Sequence[_ClipLike], names: Sequence[str] | None) -> list[_ClipLike]:
    """None chooses all."""
    known = [clip.name for clip in clips]
    unknown = [name for name in names or () if name not in known]
    if unknown:
        choices = listed(known, _MOST_NAMES_LISTED) or "none"
        raise SettingsError(f"The avatar has no clip named {listed(unknown)}; it has {choices}.")
    return [clip for clip in clips if names is None or clip.name in names]


def without_noise(clip: Clip, extent: float) -> Clip:
    """Put channels exactly at rest that only tremble there, as single precision makes them.

    `extent` is how far from the origin the bones go.
    """

    def settled(values: Array, rest: Array | float, noise: float) -> Array:
        is_still = (np.abs(values - rest) < noise).all(axis=(0, 2))
        return np.where(is_still[None, :, None], rest, values)

    return replace(
        clip,
        translations=settled(clip.translations, 0.0, _TRANSLATION_NOISE * extent),
        rotations=settled(clip.rotations, rotations.NO_TURN, _ROTATION_NOISE),
        scales=settled(clip.scales, 1.0, _SCALE_NOISE),
    )


def moved_parts(clips: Sequence[Clip], bones: int) -> Array:
    """(B, 3) whether any clip takes each bone's translation, rotation and scale away from rest."""

    def leaves_rest(values: Array, rest: Array | float) -> Array:
        return np.asarray((np.abs(values - rest) > _LEAST_MOVE).any(axis=(0, 2)))

    moved = np.zeros((bones, 3), bool)
    still = Clip.still("", np.zeros(1), bones)
    for clip in clips:
        moved[:, TRANSLATION] |= leaves_rest(clip.translations, still.translations)
        moved[:, ROTATION] |= leaves_rest(clip.rotations, still.rotations)
        moved[:, SCALE] |= leaves_rest(clip.scales, still.scales)
    return moved
