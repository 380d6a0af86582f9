"""Skin weights as integers that add up to a total."""

import numpy as np

from ....geometry.arrays import Array, least_by
from ....kernel.host import Kernel
from ....model.mesh import Skin


def quantise_skin(skin: Skin, total: int) -> Skin:
    """Round so that each vertex's weights still add up."""
    exact = skin.weights * total
    whole = np.floor(exact + 1e-9)
    ranks = np.argsort(np.argsort(whole - exact, axis=1, kind="stable"), axis=1)
    whole += ranks < (exact.sum(axis=1).round() - whole.sum(axis=1))[:, None]
    return Skin.from_rows(skin.bones, whole)


def encode_skin(kernel: Kernel, skin: Skin, twins: Array, bones: int, total: int) -> bytes:
    """The skin comes from `quantise_skin`."""
    rows = {"used": skin.bones, "weights": (skin.weights * total).round(), "width": skin.bones.shape[1]}
    return kernel.encode("skin", bones=bones, total=total, swaps=_swaps(skin, twins, bones), **rows)["stream"].tobytes()


def decode_skin(kernel: Kernel, stream: bytes, vertices: int, bones: int, total: int) -> Skin:
    found = kernel.decode("skin", stream, bones=bones, total=total)
    used, weights = (found[name].reshape(vertices, max(1, int(found["width"][0]))) for name in ("used", "weights"))
    return Skin(used, weights / weights.sum(axis=1, keepdims=True).clip(1))


def _swaps(skin: Skin, twins: Array, bones: int) -> list[int]:
    """For each bone, the one that most often has its place at the mirror twin."""
    later = np.flatnonzero((twins >= 0) & (twins < np.arange(len(twins))))
    used = (skin.weights[later] > 0) & (skin.weights[twins[later]] > 0)
    pairs, votes = np.unique((skin.bones[twins[later]] * bones + skin.bones[later])[used], return_counts=True)
    best = least_by(pairs // max(bones, 1), -votes, bones + 1)
    return np.where(best >= 0, np.append(pairs, 0)[best] % max(bones, 1), np.arange(bones + 1)).tolist()
