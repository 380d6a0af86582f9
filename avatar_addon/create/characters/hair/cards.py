"""Cards: ribbons that each show one column of the texture of `strands`."""

from dataclasses import dataclass, replace

import numpy as np

from ....geometry.arrays import Array, unit
from ....model.mesh import Mesh
from ..sheets import grid_triangles

COLUMN_COUNT = 8
UNDER_COLUMN = 0
"""Dense and dark, for the layer that hides the scalp."""
LOCK_COLUMNS = (1, 2, 3, 4, 5, 6)
"""From dark to light."""
WISP_COLUMN = 7

_V_MARGIN = 0.004
_EDGE_NORMAL_TILT = 0.22  # it rounds a flat card into a lock


@dataclass(frozen=True)
class Cards:
    """L cards of R rings, from the root to the tip."""

    lines: Array
    """(L, R, 3) their middles."""
    normals: Array
    """(L, R, 3) those of the mass of hair, so that it is shaded as one."""
    half_widths: Array
    """They broadcast to (L, R)."""
    columns: Array
    """(L,)"""
    rolls: Array | float = 0.0
    """Radians about their middles, which broadcast to (L, R). A rolled card shows even from the side."""

    @property
    def triangle_count(self) -> int:
        count, rings, _ = self.lines.shape
        return 2 * count * (rings - 1)

    def thinned(self, share: float) -> "Cards":
        """At most this share of them. The under layer goes last."""
        order = np.random.default_rng(0).random(len(self.lines)) - (self.columns == UNDER_COLUMN)
        return self._taken(np.sort(np.argsort(order)[: int(share * len(order))]))

    def _taken(self, rows: Array) -> "Cards":
        half_widths, rolls = (
            np.broadcast_to(each, self.lines.shape[:2])[rows] for each in (self.half_widths, self.rolls)
        )
        return Cards(self.lines[rows], self.normals[rows], half_widths, self.columns[rows], rolls)

    def bolder(self, step: int, widening: float) -> "Cards":
        """Only one lock in `step`, which is wider, and no wisps."""
        is_kept = (np.arange(len(self.lines)) % step == 0) & (self.columns != WISP_COLUMN)
        is_kept |= self.columns == UNDER_COLUMN
        factors = np.where(self.columns == UNDER_COLUMN, 1, widening)[:, None]
        return replace(self, half_widths=self.half_widths * factors)._taken(is_kept)

    def mesh(self) -> Mesh:
        count, rings, _ = self.lines.shape
        level = unit(np.cross(np.gradient(self.lines, axis=1), self.normals))
        rolls = np.broadcast_to(self.rolls, (count, rings))[..., None]
        across = self.half_widths[..., None] * (np.cos(rolls) * level + np.sin(rolls) * self.normals)
        points = np.stack([self.lines - across, self.lines + across], axis=2)
        tilt = _EDGE_NORMAL_TILT * level
        normals = unit(np.stack([self.normals - tilt, self.normals + tilt], axis=2))
        u = (self.columns[:, None, None] + np.arange(2)) / COLUMN_COUNT
        v = np.linspace(_V_MARGIN, 1 - _V_MARGIN, rings)[:, None]
        uvs = np.stack(np.broadcast_arrays(u, v), axis=-1)
        mesh = Mesh.smooth(
            "", points.reshape(-1, 3), grid_triangles(np.arange(count * rings * 2).reshape(count, rings, 2))
        )
        return replace(
            mesh, normals=normals.reshape(-1, 3)[mesh.corners], uv_maps={"UVMap": uvs.reshape(-1, 2)[mesh.corners]}
        )
