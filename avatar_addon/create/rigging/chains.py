"""Give a chain of bones to each branch of a solid that is no part of its body: tails, ears, wings and pigtails.

Rings grow from the body's bones through the solid. Whatever goes on, long and slender, after the rings round the body
have met its surface, is such a branch. It is named by where it grows and which way it goes.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, components, length
from ...geometry.polylines import points_along
from ...humanoid.roles import SIDES, opposite
from ...model.skeleton import Skeleton
from .bones import Bone
from .volume import Branch, Volume

# In heights of the body.
_LEAST_LENGTH = 0.09
_PLAINLY_LONG = 0.25
_BONE_LENGTH = 0.11
_MIDLINE_HALF_WIDTH = 0.04

_BONES = (2, 6)  # the least and the most in a chain
_LEAST_SLENDERNESS = 3.2  # its length against the spread of its rings
_BODY_RING = 1.9  # a ring that spreads so much more than the branch's own is still the body's
_LEAST_RINGS = 3
_MOST_CHAINS = 12
_MOST_CHAIN_SHARE = 0.5  # of the solid
_BEARERS = ("hips", "spine", "chest", "upperChest", "neck", "head")
"""What grows from a limb is held or worn, and stays stiff."""
_STEEPEST_EAR = -0.3  # the sine of its way up; what hangs lower is hair
_TAIL_BEARERS = ("hips", "spine")


@dataclass(frozen=True)
class Chain:
    bones: list[Bone]
    voxels: Array
    """Indices into the volume's `points`."""


def seeds_of(volume: Volume, skeleton: Skeleton) -> Array:
    """(N,) the bone that passes through each voxel, or -1."""
    seeds = np.full(len(volume.points), -1)
    for bone in range(len(skeleton)):
        seeds[volume.voxels_along(skeleton.heads[bone], skeleton.tails[bone])] = bone
    return seeds


def find_chains(volume: Volume, skeleton: Skeleton) -> list[Chain]:
    """For a body that stands with z up and faces -y."""
    seeds = seeds_of(volume, skeleton)
    distances, nearest_seeds = volume.distances(np.where(seeds >= 0, 0, np.inf))
    bearers = seeds[nearest_seeds]
    height = float(np.ptp(np.vstack([skeleton.heads, skeleton.tails])[:, 2]))
    taken = np.zeros(len(seeds), bool)
    chains: list[Chain] = []
    for whole in volume.branches(seeds >= 0):  # the longest come first
        branch = _beyond_the_body(whole, volume)
        if not branch or not _stands_out(branch, volume, height):
            continue
        bearer = _bearer_of(skeleton, int(np.bincount(bearers[branch.voxels]).argmax()), branch)
        if bearer not in _BEARERS or taken[branch.voxels].any():
            continue
        stem = _free_stem(_kind_of(skeleton, bearer, branch, height), chains)
        count = int(np.clip(round(branch.length / (_BONE_LENGTH * height)), *_BONES))
        joints = points_along(branch.line, np.linspace(0, 1, count + 1))
        names = [f"{stem}{number + 1}" for number in range(count)]
        parents = ["hips" if stem == "tail" else bearer, *names[:-1]]
        voxels = _with_twigs(volume, distances, branch)
        chains.append(Chain(list(map(Bone, names, parents, joints, joints[1:])), voxels))
        taken[voxels] = True
    return [chain for chain in chains if _has_twin(chain, chains, height)][:_MOST_CHAINS]


def _beyond_the_body(branch: Branch, volume: Volume) -> Branch | None:
    outer = np.median(branch.spreads[len(branch.spreads) // 3 :])
    start = int(np.flatnonzero(branch.spreads > _BODY_RING * max(outer, volume.step)).max(initial=-1)) + 1
    return branch.from_ring(start) if len(branch.line) - start >= _LEAST_RINGS else None


def _with_twigs(volume: Volume, distances: Array, branch: Branch) -> Array:
    """The voxels that hang together with it, and are no nearer to the bones by (N,) distances than its root is."""
    is_far = distances >= distances[branch.voxels].min()
    labels = components(len(is_far), *volume.edges[is_far[volume.edges].all(axis=1)].T)
    is_joined = labels == labels[branch.voxels[-1]]
    # Where a misled bone reaches into the branch, the whole body is as far as its root.
    return np.flatnonzero(is_joined) if is_joined.mean() < _MOST_CHAIN_SHARE else branch.voxels


def _stands_out(branch: Branch, volume: Volume, height: float) -> bool:
    """The last rings in a thick trunk wander over its surface, so a branch's length counts only as far as it gets."""
    reach = min(float(length(branch.line[-1] - branch.line[0])), len(branch.line) * volume.ring_thickness)
    return bool(reach > max(_LEAST_LENGTH * height, _LEAST_SLENDERNESS * float(np.median(branch.spreads))))


def _has_twin(chain: Chain, chains: list[Chain], height: float) -> bool:
    """Whether it lies in the middle, has a like on the other side, or is too long to be a mere bump."""
    first = chain.bones[0]
    if not first.name.startswith(SIDES) or length(chain.bones[-1].tail - first.head) > _PLAINLY_LONG * height:
        return True
    return any(other.bones[0].name == opposite(first.name) for other in chains)


def _bearer_of(skeleton: Skeleton, nearest: int, branch: Branch) -> str:
    """The nearest bone; but a thigh or a collar is as near to a tail or a wing as the trunk is."""
    name = skeleton.names[nearest]
    parent = skeleton.parents[nearest]
    is_at_root = length(branch.line[0] - skeleton.heads[nearest]) < length(branch.line[0] - skeleton.tails[nearest])
    if name.endswith("Shoulder") or (name.endswith("UpperLeg") and is_at_root):
        return skeleton.names[parent]
    return name


def _kind_of(skeleton: Skeleton, bearer: str, branch: Branch, height: float) -> str:
    aside = branch.line[:, 0].mean() - skeleton.heads[0, 0]
    side = "left" if aside > 0 else "right"
    is_central = abs(aside) < _MIDLINE_HALF_WIDTH * height
    way = (branch.line[-1] - branch.line[0]) / branch.length
    if bearer in {"head", "neck"}:
        return side + "Ear" if way[2] > _STEEPEST_EAR and not is_central else "hair"
    is_rooted_in_middle = abs(branch.line[0, 0] - skeleton.heads[0, 0]) < 2 * _MIDLINE_HALF_WIDTH * height
    if bearer in _TAIL_BEARERS and way[1] > 0 and is_rooted_in_middle:
        return "tail"
    return "ribbon" if is_central else side + "Wing"


def _free_stem(kind: str, chains: list[Chain]) -> str:
    """As in "tail", and then "tail2_"."""
    taken = {chain.bones[0].name for chain in chains}
    stems = (f"{kind}{number}_" if number > 1 else kind for number in range(1, len(chains) + 2))
    return next(stem for stem in stems if f"{stem}1" not in taken)
