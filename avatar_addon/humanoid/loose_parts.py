"""The bones that are not a body's own bulk: what swings, such as hair and tails, and what hangs from a socket."""

import numpy as np

from ..geometry.arrays import Array
from ..model.components.springs import Springs
from ..model.skeleton import is_socket
from .plans import TAIL
from .recognition.by_name import words_of
from .roles import TRUNK
from .walker import Walker

_SWINGING_WORDS = {"hair", "ponytail", "pigtail", "braid", "tail", "ear", "wing", "cape", "cloak", "skirt", "scarf"}


def swinging_bones(body: Walker) -> Array:
    """(B,) those that have springs, an animal's tail, and what is named as hair or the like on the trunk or head."""
    names = body.skeleton.names
    sprung = [joint.bone for chain in body.avatar.component(Springs).chains for joint in chain.joints]
    on_trunk = body.figure.region(*TRUNK)
    named = [bone for bone, name in enumerate(names) if on_trunk[bone] and words_of(name) & _SWINGING_WORDS]
    is_swinging = np.isin(names, sprung) | _branches(body, named)
    is_swinging[list(body.roles.values())] = False
    return is_swinging | body.figure.region(*TAIL)


def held_bones(body: Walker) -> Array:
    """(B,) the sockets, and what hangs from them."""
    return _branches(body, [bone for bone, name in enumerate(body.skeleton.names) if is_socket(name)])


def _branches(body: Walker, tops: list[int]) -> Array:
    """(B,) these bones with all below them, but for those that carry a role."""
    is_inside = np.zeros(len(body.skeleton), bool)
    for bone in tops:
        subtree = body.skeleton.subtree(bone)
        if set(subtree).isdisjoint(body.roles.values()):
            is_inside[subtree] = True
    return is_inside
