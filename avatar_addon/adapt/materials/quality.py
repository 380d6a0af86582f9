"""How an image is used, and how well another stands in for it there.

Quality is a PSNR over points that are spread evenly on the surface, so each texel counts by its area on the avatar.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Map
from ...model.texture_use import areas_of, uses_of
from ...rendering import rasteriser

EXACT_DB = 99.0
_POINTS = 60_000
YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
"""From RGB, as JPEG has it."""
_YCBCR_WEIGHTS = np.array([6, 1, 1], np.float32) / 8
_OPACITY_WEIGHT = 0.4
"""What lies behind differs from a texel by less than black from white."""
_COLOUR_IMAGE_WEIGHT = 4
"""Beside an image of numbers."""


@dataclass(frozen=True)
class Use:
    texels: Array
    """(H, W) those that the surface touches."""
    points: Array
    """(N, 2) the column and the row under each point."""
    area: float
    """Of the surface that it covers, in the avatar's units."""
    channels: set[str]
    """The letters of those that any map reads."""
    roles: set[str]
    nearest: bool
    shows_all: bool
    """Some material shows its colour also where its alpha is zero, or takes its alpha as a number."""


def use_of(avatar: Avatar, index: int) -> Use:
    """Where the use cannot be told, all texels count as used, and evenly."""
    width, height = avatar.images[index].size
    uses = list(uses_of(avatar, index))
    roles = {role for role, _, _ in uses}
    textures = [texture for _, texture, _ in uses]
    triangles = [each for _, _, each in uses]
    running_areas = np.concatenate([[0], *areas_of(avatar, index)]).cumsum()

    texel = 1 / max(width, height)
    is_unknown = any(_runs_off_image(texture, own, texel) for _, texture, own in uses)
    texels = np.zeros((height, width), bool)
    if not is_unknown:
        # Several roles mostly read an image at the same places.
        distinct = {own.tobytes(): own for own in triangles}
        if distinct:
            texels = rasteriser.coverage(np.concatenate(list(distinct.values())), width, height)
    if is_unknown or not running_areas[-1]:
        if not texels.any():
            texels[:] = True
        uvs = np.random.default_rng(0).random((_POINTS, 2))
    else:
        uvs = _spread_uvs(np.concatenate(triangles), running_areas)

    return Use(
        texels=texels,
        points=np.floor(uvs * (width, height)).astype(np.int64) % (width, height),
        area=float(running_areas[-1]) / max(len(roles), 1),
        channels={letter for texture in textures for letter in texture.channel} or set("rgba"),
        roles=roles,
        nearest=any(texture.nearest for texture in textures),
        shows_all=_shows_all(avatar, index),
    )


def with_gltf_channels(use: Use) -> Use:
    """glTF reads some channels together, whichever of them the avatar's maps name."""
    channels = set(use.channels)
    if use.roles & {"roughness", "metallic"}:
        channels |= set("gb")
    if "alpha" in use.roles:
        channels |= set("rgb")
    return replace(use, channels=channels)


def _runs_off_image(texture: Map, triangles: Array, slack: float) -> bool:
    """Whether (T, 3, 2) UVs leave an image that does not repeat. Coverage is only known for those that do."""
    return texture.wrap != "repeat" and bool(np.abs(triangles - 0.5).max(initial=0) > 0.5 + slack)


def _spread_uvs(triangles: Array, running_areas: Array) -> Array:
    """(N, 2) on (T, 3, 2) triangles, each of which gets its part by (T + 1,) running sums of their areas."""
    marks = (np.arange(_POINTS) + 0.5) * running_areas[-1] / _POINTS
    corners = triangles.take(np.searchsorted(running_areas, marks) - 1, axis=0)
    return np.asarray(np.einsum("nk,nkd->nd", _corner_weights(), corners))


@cache
def _corner_weights() -> Array:
    """(N, 3) of points that are spread evenly on a triangle."""
    return np.random.default_rng(0).dirichlet(np.ones(3), _POINTS)


def _shows_all(avatar: Avatar, image: int) -> bool:
    for material in avatar.materials:
        for texture in material.maps.values():
            hides_by_own_alpha = material.maps.get("alpha") == replace(texture, channel="a")
            if texture.image == image and (material.alpha_mode == "opaque" or not hides_by_own_alpha):
                return True
    return False


def squared_errors(wanted: Array, found: Array, use: Use, is_colour: bool) -> Array:
    """(N,) for (N, 4) texels. Colours count in YCbCr, and numbers by their worst channel."""
    errors = found.astype(np.float32) - wanted
    if is_colour:
        squares = (errors[:, :3] @ YCBCR.T) ** 2 @ _YCBCR_WEIGHTS
    else:
        is_read = [channel in use.channels for channel in "rgb"]
        by_channel = np.where(is_read, errors[:, :3] ** 2, np.float32(0))
        squares = by_channel[:, by_channel.sum(axis=0).argmax()]
    if "a" not in use.channels:
        return squares
    if use.shows_all:
        return np.asarray(squares + errors[:, 3] ** 2)
    opacities = wanted[:, 3] / 255
    return np.asarray(squares * opacities**2 + (_OPACITY_WEIGHT * errors[:, 3]) ** 2)


def error_metric(is_colour: bool) -> Array:
    """(4, 4) takes texels to where squared distances are about their `squared_errors`."""
    metric = np.eye(4, dtype=np.float32)
    if is_colour:
        metric[:3, :3] = YCBCR.T * np.sqrt(_YCBCR_WEIGHTS)
    return metric


def decibels(mean_square: float) -> float:
    """The PSNR for a mean squared error in bytes."""
    return min(EXACT_DB, float(10 * np.log10(255**2 / max(mean_square, 1e-9))))


def texels_at(pixels: Array, points: Array, size: tuple[int, int]) -> Array:
    """(N, 4) what a bilinear filter shows of (H, W, 4) pixels, at the (N, 2) texels of an image of another `size`."""
    own_size = np.array(pixels.shape[1::-1])
    if tuple(own_size) == size:
        return _texels(pixels, points[:, 0], points[:, 1])
    places = (points.T + 0.5) * (own_size / size)[:, None] - 0.5
    firsts = np.floor(places)
    across, up = (places - firsts).astype(np.float32)[..., None]
    last = own_size[:, None] - 1
    left, bottom = firsts.clip(0, last).astype(np.int64)
    right, top = (firsts + 1).clip(0, last).astype(np.int64)
    lower = _texels(pixels, left, bottom) * (1 - across) + _texels(pixels, right, bottom) * across
    upper = _texels(pixels, left, top) * (1 - across) + _texels(pixels, right, top) * across
    return np.asarray(lower * (1 - up) + upper * up)


def _texels(pixels: Array, columns: Array, rows: Array) -> Array:
    """(N, 4) of (H, W, 4) bytes."""
    return np.asarray(pictures.as_words(pixels)[rows, columns].view(np.uint8).reshape(-1, 4))


def likeness_db(avatar: Avatar, other: Avatar) -> float:
    """The PSNR of all of `other`'s images together, each by its area."""
    errors = []
    weights = []
    for index, (image, other_image) in enumerate(zip(avatar.images, other.images, strict=True)):
        use = use_of(avatar, index)
        wanted = texels_at(pictures.decode(image), use.points, image.size)
        found = texels_at(pictures.decode(other_image), use.points, image.size)
        errors.append(squared_errors(wanted, found, use, image.srgb).mean())
        weights.append((use.area + 1e-12) * (_COLOUR_IMAGE_WEIGHT if image.srgb else 1))
    return decibels(np.average(errors, weights=weights))
