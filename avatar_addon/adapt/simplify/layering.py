"""Keep skin under tight clothes: where one layer lay under another and now pokes through, part them again."""

import numpy as np

from ...geometry.arrays import Array, dot, length, sum_by
from ...geometry.rotations import transform
from ...geometry.surface import Spots, Surface
from ...model.posing import blended
from .collapsing import Collapsed
from .refitting import Pairs, moved
from .welded_mesh import WeldedMesh

_LEAST_GAP_MM, _KEPT_GAP_MM, _LEAST_REACH_MM, _MOST_REACH_MM = 0.15, 1.2, 3.0, 12.0
_MOST_CLOSING_MM = 8.0
_ALIGNED = 0.7
_ROUNDS = 40
_STIFFNESS = 60.0


def keep_layers_apart(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, poses: Array) -> Collapsed:
    if len(np.unique(welded.parts[collapsed.surface.triangles])) == 1:
        return collapsed
    inner, outer, gaps = _covered(welded, collapsed, pairs)
    if not len(gaps):
        return collapsed
    old, new, triangles, count = welded.surface, collapsed.surface, collapsed.surface.triangles, len(welded.originals)
    normals = new.normals[inner.new.triangles]
    wanted = np.minimum(0.7 * gaps, _KEPT_GAP_MM)
    at_rest, closing = dot(new.at(outer.new) - new.at(inner.new), normals), 0 * gaps
    for pose in poses[1:]:
        before = Surface(transform(blended(welded.skin, pose), old.points), old.triangles)
        after = Surface(transform(blended(collapsed.skin, pose), collapsed.surface.points), triangles)
        facing = before.normals[inner.old.triangles]
        was = dot(before.at(outer.old) - before.at(inner.old), facing)
        now = dot(after.at(outer.new) - after.at(inner.new), facing)
        closing = np.maximum(closing, np.where(was > _LEAST_GAP_MM, np.minimum(at_rest - now, _MOST_CLOSING_MM), 0))
    lacking, masses = (
        np.maximum(wanted, closing + wanted / 2) - at_rest,
        np.bincount(triangles.ravel(), new.areas.repeat(3) / 3, count),
    )
    near = np.flatnonzero(lacking > -_LEAST_REACH_MM)
    vertices = np.hstack([triangles[inner.new.triangles], triangles[outer.new.triangles]])[near]
    shares = np.hstack([-inner.new.shares, outer.new.shares])[near]
    return moved(collapsed, _parting(vertices, shares, normals[near], lacking[near], inner.areas[near], masses))


def _parting(vertices: Array, shares: Array, normals: Array, lacking: Array, areas: Array, masses: Array) -> Array:
    """The least steps that open the gaps. A penalty and not a rule, since pieces that cross ask for opposite things."""
    steps = before = np.zeros((len(masses), 3))
    weights = _STIFFNESS * areas[:, None] * shares
    limits = (masses + 2 * np.bincount(vertices.ravel(), np.abs(weights).ravel(), len(masses)) + 1e-12)[:, None]
    for index in range(_ROUNDS):
        ahead = steps + index / (index + 3) * (steps - before)  # Nesterov's momentum
        left = lacking - dot(np.einsum("nc,ncd->nd", shares, ahead.take(vertices, 0)), normals)
        rows = np.flatnonzero(left > 0)
        pushes = (weights[rows] * left[rows, None])[..., None] * normals[rows, None]
        forces = sum_by(vertices[rows].ravel(), pushes.reshape(-1, 3), len(masses)) - masses[:, None] * ahead
        steps, before = ahead + forces / limits, steps
    return steps


def _covered(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs) -> tuple[Pairs, Pairs, Array]:
    """Spots that lie one straight above the other on different pieces, near enough to cross; and the source's gap."""
    old, new = welded.surface, collapsed.surface
    used, first = np.unique(new.triangles, return_index=True)
    near = _pair_near(pairs, first)
    tips = Spots(first // 3, np.eye(3)[first % 3])
    starts = np.where(near >= 0, old.vertices_near(pairs.old)[near], used)
    probes = Pairs(
        pairs.old.joined(old.walk(new.points[used], starts)),
        pairs.new.joined(tips),
        np.append(pairs.areas, new.areas[tips.triangles] / 2),
    )
    places = new.at(probes.new)
    reach = np.minimum(2 * length(places - old.at(probes.old)) + _LEAST_REACH_MM, _MOST_REACH_MM)
    rows, spots, _ = new.within(places, reach)
    parts, normals = welded.parts[new.triangles[:, 0]], new.normals
    mine = probes.new.triangles[rows]
    layered = (parts[mine] != parts[spots.triangles]) & (spots.shares.min(axis=1) > 1e-6)
    layered &= np.abs(dot(normals[mine], normals[spots.triangles])) > _ALIGNED
    here, spots = probes.take(rows[layered]), spots.take(layered)
    near = _pair_near(pairs, spots.triangles * 3 + spots.shares.argmax(axis=1))
    starts = np.where(near >= 0, old.vertices_near(pairs.old)[near], new.vertices_near(spots))
    there = Pairs(old.walk(old.at(here.old), starts, normals[spots.triangles], steps=8), spots, here.areas)
    offsets = old.at(there.old) - old.at(here.old)
    gaps = dot(offsets, old.normals[here.old.triangles])
    clear = np.abs(gaps) > np.maximum(_LEAST_GAP_MM, 0.8 * length(offsets))
    aligned = dot(normals[here.new.triangles], normals[spots.triangles]) > 0
    top = np.zeros(len(places))  # only the outermost layer is seen, so the order of those under it is no matter
    np.maximum.at(top, rows[layered], gaps * clear)
    top = top[rows[layered]]
    below, above = (
        np.flatnonzero(clear & (gaps > 0) & (gaps >= top - 1e-6)),
        np.flatnonzero(clear & aligned & (top == 0)),
    )
    return (
        here.take(below).joined(there.take(above)),
        there.take(below).joined(here.take(above)),
        np.abs(gaps[[*below, *above]]),
    )


def _pair_near(pairs: Pairs, corners: Array) -> Array:
    """A pair near each of these corners of the simplified triangles, or -1."""
    rows = np.full(3 * (int(pairs.new.triangles.max()) + 1), -1)
    order = np.argsort(pairs.new.shares.max(axis=1), kind="stable")
    rows[(3 * pairs.new.triangles + pairs.new.shares.argmax(axis=1))[order]] = order
    return rows[corners]
