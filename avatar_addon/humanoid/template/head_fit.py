"""Fit the template's head to any avatar's, so that what is known of the one is known of the other.

The template's sliders bring it near. A warp then takes its landmarks onto the avatar's, and its skin onto the avatar's
skin, in a few rounds of nearest points. V counts the avatar's vertices and N the base's points, and places are in the
body's axes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from ...geometry.arrays import Array, dot, length
from ...geometry.signals import fade
from ...geometry.surface import Spots, Surface
from ...geometry.warps import Warp
from ...model.avatar import Avatar
from ..recognition.recognise import Humanoid
from . import slider_fit
from .finding import landmarks_of
from .head import Frame, Head, Picture
from .landmarks import Landmarks
from .reference import REGIONS, reference
from .slider_fit import Matches, Setting

SURE = 0.5
"""A region with less confidence is left alone."""

# In distances between the eyes.
_REACHES = (0.5, 0.25, 0.12)  # of the nearest points, round by round
_KEY_SLACK = 0.002
_GUESS_SLACK = 1.0
_MATCH_SLACK = 0.15
_ON_SURFACE_FADE = (0.1, 0.04)

_PICTURE_PIXELS = 384
_LEAST_FACING = 0.3  # the cosine between two normals that may match
_LEAST_WEIGHT = 0.05
_KEY_WEIGHT = 2.0  # against a match
_GUESS_WEIGHT = 0.2
_WARP_STRIDE = 3  # the warp takes one match in so many

_FITS: WeakKeyDictionary[Landmarks, tuple[Setting, Array]] = WeakKeyDictionary()
"""It holds no `HeadFit`, which would keep its own key and the avatar alive."""


@dataclass(frozen=True, eq=False)
class HeadFit:
    head: Head
    landmarks: Landmarks
    setting: Setting
    """The template as near as its sliders alone bring it."""
    points: Array
    """(N, 3) the template, deformed onto the avatar. Below the neck it is only placed."""

    @property
    def sliders(self) -> dict[str, float]:
        return self.setting.sliders

    @cached_property
    def is_skin(self) -> Array:
        """(V,) the face's own surface."""
        return self.head.vertices_of(self.landmarks.skin)

    @cached_property
    def skin(self) -> Surface:
        """The avatar's."""
        return self.head.surface(self.landmarks.skin)

    @cached_property
    def picture(self) -> Picture:
        """Of the avatar's skin."""
        return face_picture(self.head, self.landmarks.skin)

    def on(self, avatar: Avatar) -> "HeadFit":
        """The same fit, on the avatar after vertices were added at the ends of its meshes."""
        head = Head(replace(self.head.humanoid, avatar=avatar))
        sizes = [len(mesh.positions) for mesh in avatar.meshes]

        def grown(mask: Array) -> Array:
            parts = zip(self.head.by_mesh(mask), sizes, strict=True)
            return np.concatenate([np.pad(part, (0, size - len(part))) for part, size in parts])

        skin = np.isin(head.triangle_pieces, head.pieces[grown(self.is_skin)])
        left, right = (replace(eye, vertices=grown(eye.vertices)) for eye in self.landmarks.eyes)
        return replace(self, head=head, landmarks=replace(self.landmarks, eyes=(left, right), skin=skin))

    @cached_property
    def template(self) -> Surface:
        """The deformed template's skin."""
        return Surface(self.points, reference().skin.triangles)

    @cached_property
    def confidence(self) -> dict[str, float]:
        """From 0 to 1 for each of `REGIONS`: how much of it lies on the avatar's skin, if its landmarks were found."""
        template = reference()
        samples = self.points[template.samples]
        gaps = length(samples - self.skin.at(self.skin.nearest(samples))) / self.landmarks.spacing
        on_surface = fade(gaps, *_ON_SURFACE_FADE)
        regions = template.regions[template.samples]
        found = {name: float(on_surface[regions == index].mean()) for index, name in enumerate(REGIONS)}
        if not self.landmarks.eyes[0].source:
            found |= {"eyes": 0.0, "brows": 0.0}
        if not self.landmarks.lips.source:
            found["mouth"] = 0.0
        return found

    def locate(self, points: Array, is_lower: Array | None = None, is_hidden: Array | None = None) -> Spots:
        """The spots of `template` that stand for (S, 3) points of the avatar.

        Lips touch, so a point keeps to its own side of the mouth. `is_lower` (S,) says which; by default, its height.
        Only the points that (S,) `is_hidden` names may be in the mouth; by default, none.
        """
        own = reference()
        if is_lower is None:
            is_lower = self.landmarks.lips.heights_above(points) < 0
        if is_hidden is None:
            is_hidden = np.zeros(len(points), bool)
        spots = Spots(np.zeros(len(points), np.int64), np.zeros((len(points), 3)))
        has_side = own.is_in_mouth | (own.regions[self.template.triangles[:, 0]] == REGIONS.index("mouth"))
        for lower, hidden in product((False, True), repeat=2):
            rows = (is_lower == lower) & (is_hidden == hidden)
            allowed = np.flatnonzero(((own.is_lower == lower) | ~has_side) & (~own.is_in_mouth | hidden))
            if rows.any():
                found = Surface(self.points, self.template.triangles[allowed]).nearest(points[rows])
                spots.triangles[rows] = allowed[found.triangles]
                spots.shares[rows] = found.shares
        return spots

    def carried(self, values: Array) -> Array:
        """(V, C) from (N, C) values of the template's points. Only those of the head and the neck mean anything."""
        return self._vertex_spots.blend(self.template.triangles, values)

    @cached_property
    def _vertex_spots(self) -> Spots:
        vertices = np.unique(self.head.triangles)
        found = self.locate(self.head.points[vertices])
        spots = Spots(np.zeros(len(self.head.points), np.int64), np.zeros((len(self.head.points), 3)))
        spots.triangles[vertices] = found.triangles
        spots.shares[vertices] = found.shares
        return spots


def face_picture(head: Head, skin: Array) -> Picture:
    """Of the (T,) skin alone."""
    frame = Frame.around(head.points[head.vertices_of(skin & head.on_head)], head.joint[0], _PICTURE_PIXELS)
    return Picture(head, skin, frame)


def fit_head(humanoid: Humanoid) -> HeadFit | None:
    """None for a head with neither eyes nor a mouth. The work is remembered for as long as the avatar lives."""
    head = Head.of(humanoid)
    if not head:
        return None
    landmarks = landmarks_of(head)
    return fit_to(head, landmarks) if landmarks else None


def fit_to(head: Head, landmarks: Landmarks) -> HeadFit:
    """The landmarks are this head's."""
    if landmarks not in _FITS:
        _FITS[landmarks] = _fitted(head, landmarks)
    return HeadFit(head, landmarks, *_FITS[landmarks])


def _fitted(head: Head, landmarks: Landmarks) -> tuple[Setting, Array]:
    template = reference()
    skin = head.surface(landmarks.skin)
    targets = landmarks.key_points
    is_guess = landmarks.key_guesses
    key_weights = np.where(is_guess, _GUESS_WEIGHT, _KEY_WEIGHT)
    key_slack = np.where(is_guess, _GUESS_SLACK, _KEY_SLACK) * landmarks.spacing

    def deformed(setting: Setting, matches: Matches | None) -> Array:
        points = setting.points()
        sources: Array = template.key_points(setting.unplaced()) @ setting.turn.T + setting.shift
        goals: Array = targets
        slack: Array = key_slack
        if matches:
            some = slice(None, None, _WARP_STRIDE)
            sources = np.vstack([sources, points[matches.vertices[some]]])
            goals = np.vstack([goals, matches.points[some]])
            slack = np.append(slack, _MATCH_SLACK * landmarks.spacing / matches.weights[some])
        origin = landmarks.between_eyes  # the warp is solved near 0, whatever the avatar's place and unit
        size = landmarks.spacing
        warp = Warp.between((sources - origin) / size, (goals - origin) / size, slack / size)
        points[template.is_head] = warp((points[template.is_head] - origin) / size) * size + origin
        return points

    setting = slider_fit.refitted(slider_fit.first_setting(targets), targets, key_weights, None)
    points = deformed(setting, None)
    for reach in _REACHES:
        matches = _matches(points, skin, reach * landmarks.spacing)
        setting = slider_fit.refitted(setting, targets, key_weights, matches)
        points = deformed(setting, matches)
    return setting, points


def _matches(points: Array, skin: Surface, reach: float) -> Matches:
    """For the template's samples, at its (N, 3) points: the nearest on the avatar's skin, where those face alike."""
    samples = reference().samples
    spots = skin.nearest(points[samples])
    nearest = skin.at(spots)
    normals = skin.normals[spots.triangles]
    own_normals = Surface(points, reference().skin.triangles).vertex_normals[samples]
    facing = dot(normals, own_normals)
    facing *= np.sign(np.median(facing))  # a mirrored mesh is wound the other way
    weights = fade(length(nearest - points[samples]), reach, 0) * (facing > _LEAST_FACING)
    kept = weights > _LEAST_WEIGHT
    return Matches(samples[kept], nearest[kept], normals[kept], weights[kept])
