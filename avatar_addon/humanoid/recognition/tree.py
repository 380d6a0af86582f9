"""A skeleton with what recognition needs to know of it."""

import numpy as np

from ...geometry.arrays import length
from ...model.avatar import Avatar

_STRAY_WEIGHT = 0.5  # a bone with less weight than this, over all vertices, has no skin to speak of
_TINY = 1e-9


class Tree:
    """Places are in the world, at rest. Bones that move no skin count for little."""

    def __init__(self, avatar: Avatar) -> None:
        skeleton = avatar.skeleton
        self.skeleton = skeleton
        self.heads = skeleton.heads
        self.mass = np.zeros(len(skeleton))
        """(B,) the sum of each bone's weights."""
        moments = np.zeros((len(skeleton), 3))
        for mesh in avatar.meshes:
            vertices, bones, weights = mesh.skin.entries()
            np.add.at(self.mass, bones, weights)
            np.add.at(moments, bones, weights[:, None] * mesh.positions[vertices])
        skin_centres = moments / np.maximum(self.mass, _TINY)[:, None]
        self.centres = np.where(self.mass[:, None] > _STRAY_WEIGHT, skin_centres, skeleton.tails)
        """(B, 3) of each bone's skin, or its tail if it has none."""

        from_parents = length(self.heads - self.heads[skeleton.parents])
        self.live = self.mass > 0 if self.mass.any() else np.ones(len(skeleton), bool)
        """(B,) whether it moves skin, also through its children. In a bare skeleton, all do."""
        self.reach = np.minimum(length(self.centres - self.heads), from_parents)
        """(B,) the length of the longest way down from it."""
        self.next = np.full(len(skeleton), -1)
        """(B,) the child by which that way goes on, or -1."""
        for bone, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
            if parent < 0 or not self.live[bone]:
                continue
            self.live[parent] = True
            reach = self.reach[bone] + from_parents[bone]
            if self.next[parent] < 0 or reach > self.reach[parent]:
                self.reach[parent] = reach
                self.next[parent] = bone

    def chain(self, bone: int) -> list[int]:
        """Down the longest way."""
        found = [bone]
        while self.next[found[-1]] >= 0:
            found.append(int(self.next[found[-1]]))
        return found

    def children(self, bone: int) -> list[int]:
        """The live ones. Those of -1 are the roots."""
        every = self.skeleton.children[bone] if bone >= 0 else np.flatnonzero(self.skeleton.parents < 0).tolist()
        return [child for child in every if self.live[child]]

    def fork(self, *bones: int) -> int:
        """The lowest bone above all of these, or -1."""
        first, *others = (self.skeleton.ancestors(bone) for bone in bones)
        return next((bone for bone in first if all(bone in line for line in others)), -1)

    def digits(self, bone: int) -> list[list[int]]:
        """The unbranched chains of two or more bones in which a bone's subtree ends."""
        tips = [each for each in self.skeleton.subtree(bone)[1:] if self.live[each] and self.next[each] < 0]
        chains = []
        for tip in tips:
            chain = [tip]
            for above in self.skeleton.ancestors(tip):
                if above == bone or len(self.children(above)) != 1:
                    break
                chain.insert(0, above)
            if len(chain) > 1:
                chains.append(chain)
        return chains
