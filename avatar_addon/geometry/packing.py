"""Pack rectangles into a square."""

import numpy as np

from .arrays import Array


def pack(sizes: Array) -> tuple[Array, float]:
    """Place (N, 2) rectangles, tallest first, each as low as it fits. Returns their origins and the square's side."""
    low = max(float(np.sqrt(sizes.prod(axis=1).sum())), float(sizes.max(initial=0)))
    order = np.lexsort((-sizes[:, 0], -sizes[:, 1]))
    for side in low * 1.03 ** np.arange(200):
        origins = _on_skyline(sizes[order], side)
        if origins is not None:
            return origins[np.argsort(order)], float(side)
    raise AssertionError("a square hundreds of times too large holds everything")


def _on_skyline(sizes: Array, side: float) -> Array | None:
    edges, heights = np.array([0.0]), np.array([0.0])
    origins = np.zeros((len(sizes), 2))
    for index, (width, height) in enumerate(sizes):
        ends = np.maximum(np.searchsorted(edges, edges + width - 1e-9), np.arange(len(edges)) + 1)
        spans = np.stack([np.arange(len(edges)), ends], axis=1).ravel()
        floors = np.maximum.reduceat(np.append(heights, 0), spans)[::2]
        floors[edges + width > side + 1e-9] = np.inf
        first = int(floors.argmin())
        if floors[first] + height > side + 1e-9:
            return None
        origins[index] = edges[first], floors[first]
        last = ends[first]
        edges = np.concatenate([edges[: first + 1], [edges[first] + width], edges[last:]])
        heights = np.concatenate([heights[:first], [floors[first] + height, heights[last - 1]], heights[last:]])
    return origins
