"""Skin weights as integers that add up to a total."""

import numpy as np

from ....geometry.arrays import Array, least_by, pair_keys, pairs_of
from ....kernel.host import Kernel
from ....model.mesh import Skin
from .topology import has_earlier_twin

_ROUNDING_SLACK = 1e-9
"""Keeps a weight that is already on the grid from being rounded down."""


def quantise_skin(skin: Skin, total: int) -> Skin:
    """Round to multiples of `1 / total` by the largest remainders, so that each vertex's weights still add up."""
    exact = skin.weights * total
    whole = np.floor(exact + _ROUNDING_SLACK)
    ranks = np.argsort(np.argsort(whole - exact, axis=1, kind="stable"), axis=1)
    shortfalls = exact.sum(axis=1).round() - whole.sum(axis=1)
    whole[ranks < shortfalls[:, None]] += 1
    return Skin.from_rows(skin.bones, whole)


def encode_skin(kernel: Kernel, skin: Skin, twins: Array, bones: int, total: int) -> bytes:
    """The skin comes from `quantise_skin`. `twins` (V,) are the vertices' mirror twins, or -1."""
    answer = kernel.encode(
        "skin",
        bones=bones,
        total=total,
        swaps=_mirrored_bones(skin, twins, bones),
        used=skin.bones,
        weights=(skin.weights * total).round(),
        width=skin.bones.shape[1],
    )
    return answer["stream"].tobytes()


def decode_skin(kernel: Kernel, stream: bytes, vertices: int, bones: int, total: int) -> Skin:
    found = kernel.decode("skin", stream, bones=bones, total=total)
    shape = (vertices, max(1, int(found["width"][0])))
    weights = found["weights"].reshape(shape)
    return Skin(found["used"].reshape(shape), weights / weights.sum(axis=1, keepdims=True).clip(1))


def _mirrored_bones(skin: Skin, twins: Array, bones: int) -> list[int]:
    """For each bone and one more, the bone that most often has its place at the mirror twin, or else itself."""
    later = np.flatnonzero(has_earlier_twin(twins))
    earlier = twins[later]
    is_used = (skin.weights[later] > 0) & (skin.weights[earlier] > 0)
    pairs, votes = np.unique(pair_keys(skin.bones[earlier][is_used], skin.bones[later][is_used]), return_counts=True)
    originals, images = pairs_of(pairs)
    winners = least_by(originals, -votes, bones + 1)
    has_votes = winners >= 0
    mirrored = np.arange(bones + 1)
    mirrored[has_votes] = images[winners[has_votes]]
    return mirrored.tolist()
