"""How an image is used, and how well another stands in for it there.

Quality is a PSNR over points that are spread evenly on the surface, so each texel counts by its area on the avatar.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.texture_use import areas_of, uses_of
from ...rendering import rasteriser

EXACT_DB = 99.0
_POINTS = 60_000
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
_YCBCR_SHARES = np.array([6, 1, 1], np.float32) / 8
_OPACITY_SHARE = 0.4  # what lies behind differs from a texel by less than black from white


@dataclass(frozen=True)
class Use:
    texels: Array
    """(H, W) those that the surface touches."""
    points: Array
    """(N, 2) the column and the row under each point."""
    area: float
    channels: set[str]
    roles: set[str]
    nearest: bool
    shows_all: bool
    """Some material shows its colour also where its alpha is zero, or takes its alpha as a number."""


def use_of(avatar: Avatar, index: int) -> Use:
    width, height = avatar.images[index].size
    uses, texels = list(uses_of(avatar, index)), np.zeros((height, width), bool)
    is_unknown = False
    for _, texture, triangles in uses:
        beyond = texture.wrap != "repeat" and np.abs(triangles - 0.5).max(initial=0) > 0.5 + 1 / max(width, height)
        texels |= beyond or rasteriser.coverage(triangles, width, height)
        is_unknown |= beyond
    areas, random = np.concatenate([[0], *areas_of(avatar, index)]).cumsum(), np.random.default_rng(0)
    if is_unknown or not areas[-1]:
        texels, uvs = texels if texels.any() else ~texels, random.random((_POINTS, 2))
    else:
        chosen = np.searchsorted(areas, (np.arange(_POINTS) + 0.5) * areas[-1] / _POINTS) - 1
        corners = np.concatenate([triangles for _, _, triangles in uses])[chosen]
        uvs = np.einsum("nk,nkd->nd", random.dirichlet(np.ones(3), _POINTS), corners)
    shows_all = any(
        material.alpha_mode == "opaque" or material.maps.get("alpha") != replace(texture, channel="a")
        for material in avatar.materials
        for texture in material.maps.values()
        if texture.image == index
    )
    return Use(
        texels,
        np.floor(uvs * (width, height)).astype(np.int64) % (width, height),
        float(areas[-1]) / max(len({role for role, _, _ in uses}), 1),
        {channel for _, texture, _ in uses for channel in texture.channel} or set("rgba"),
        {role for role, _, _ in uses},
        any(texture.nearest for _, texture, _ in uses),
        shows_all,
    )


def squared_errors(wanted: Array, found: Array, use: Use, is_colour: bool) -> Array:
    """(N,) for (N, 4) texels. Colours count in YCbCr, and numbers by their worst channel."""
    errors = found.astype(np.float32) - wanted
    if is_colour:
        squares = (errors[:, :3] @ _YCBCR.T) ** 2 @ _YCBCR_SHARES
    else:
        squares = errors[:, :3] ** 2 * [channel in use.channels for channel in "rgb"]
        squares = squares[:, squares.sum(axis=0).argmax()]
    if "a" not in use.channels:
        return squares
    if use.shows_all:
        return np.asarray(squares + errors[:, 3] ** 2)
    return np.asarray(squares * (wanted[:, 3] / 255) ** 2 + (_OPACITY_SHARE * errors[:, 3]) ** 2)


def decibels(mean_square: float) -> float:
    return min(EXACT_DB, float(10 * np.log10(255**2 / max(mean_square, 1e-9))))


def under(pixels: Array, points: Array, size: tuple[int, int]) -> Array:
    """(N, 4) what a bilinear filter shows at the centres of these texels of an image of another `size`."""
    own = np.array(pixels.shape[1::-1])
    if tuple(own) == size:
        return pixels[points[:, 1], points[:, 0]]
    first, share = np.divmod((points + 0.5) * own / size - 0.5, 1)
    total = np.zeros((len(points), 4))
    for step in np.ndindex(2, 2):
        columns, rows = (first + step).clip(0, own - 1).astype(np.int64).T
        total += pixels[rows, columns] * np.where(step, share, 1 - share).prod(axis=1, keepdims=True)
    return total


def likeness_db(avatar: Avatar, other: Avatar) -> float:
    """Of all of `other`'s images together, each by its area. Colours count four times as much as numbers."""
    errors, weights = [], []
    for index, (image, twin) in enumerate(zip(avatar.images, other.images, strict=True)):
        use = use_of(avatar, index)
        wanted, found = (under(pictures.decode(each), use.points, image.size) for each in (image, twin))
        errors.append(squared_errors(wanted, found, use, image.srgb).mean())
        weights.append((use.area + 1e-12) * (4 if image.srgb else 1))
    return decibels(np.average(errors, weights=weights))
