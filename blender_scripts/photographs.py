"""Pictures by Cycles, for the manual and for benchmarks that our own painter must not judge."""

import numpy as np

from avatar_addon.blender.render.studio import studio
from avatar_addon.core.steps import Status, Steps
from avatar_addon.geometry.arrays import Array
from avatar_addon.geometry.framing import View
from avatar_addon.model.avatar import Avatar


def photograph_all(
    avatar: Avatar, shots: list[tuple[float, View]], size: tuple[int, int], samples: int
) -> Steps[Array]:
    """(N, H, W, 4) from a frame and a view each. Blender's open scene is discarded."""
    taken: list[Array] = []
    with studio(avatar, size, samples) as lit:
        for frame, view in shots:
            yield Status("Rendering", len(taken) / len(shots))
            lit.aim(view)
            taken.append(lit.photograph(frame))
    return np.array(taken)
