"""Shape keys. Each is a mix of earlier keys or their mirror images, plus a sparse remainder."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from ....kernel.host import Answer, Kernel

UNITS_PER_STEP = 64
"""Offsets are integers this many times finer than the positions' grid."""
GAIN_ONE = 32
"""A source's gain of 1."""
MOST_SOURCES = 4


@dataclass(frozen=True)
class Field:
    """Vectors at some vertices, ascending; zero elsewhere."""

    vertices: Array
    """(N,)"""
    values: Array
    """(N, 3)"""


@dataclass(frozen=True)
class KeyCoding:
    step: int
    """In units."""
    sources: list[tuple[int, int]]
    """(2 * key + mirrored, gain) pairs."""
    remainders: list[Field]
    """In steps. A symmetric key has one for each side."""


def fields_in(answer: Answer) -> list[Field]:
    ends = np.cumsum(answer["counts"])[:-1]
    vertices = np.split(answer["vertices"], ends)
    values = np.split(answer["values"].reshape(-1, 3), ends)
    return list(map(Field, vertices, values))


def encode_shape_keys(kernel: Kernel, recipes: list[KeyCoding]) -> bytes:
    remainders = [field for recipe in recipes for field in recipe.remainders]
    answer = kernel.encode(
        "shape_keys",
        keys=len(recipes),
        steps=[recipe.step for recipe in recipes],
        symmetric=[len(recipe.remainders) == 2 for recipe in recipes],
        source_counts=[len(recipe.sources) for recipe in recipes],
        sources=[source for recipe in recipes for source in recipe.sources],
        counts=[len(field.vertices) for field in remainders],
        vertices=np.concatenate([field.vertices for field in remainders]),
        values=np.concatenate([field.values for field in remainders]),
    )
    return answer["stream"].tobytes()


def decode_shape_keys(kernel: Kernel, stream: bytes, count: int) -> list[Field]:
    """Each key's offsets, in units."""
    return fields_in(kernel.decode("shape_keys", stream, keys=count))
