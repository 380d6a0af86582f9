"""Give an avatar springs: find or grow the chains, fit colliders to the body, and tune the chains against them."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from ...humanoid.recognition.recognise import Humanoid
from ...model.avatar import Avatar
from ...model.components.component import vector
from ...model.components.springs import Chain, Joint, Springs
from .colliders import colliding, fitted_colliders
from .finding import Strand, find_strands, swinging_bones
from .growing import with_grown_bones
from .hanging import BodySurface, find_hanging
from .naming import Kind
from .tuning import Behaviour, tuned


@dataclass(frozen=True)
class Sprung:
    avatar: Avatar
    kinds: Counter[Kind] = field(default_factory=Counter)
    """How many chains of each are new."""
    behaviour: Behaviour | None = None
    """None where nothing was found to swing."""


def sprung(avatar: Avatar, humanoid: Humanoid | None, *, may_add_bones: bool) -> Sprung:
    """Its hair, skirts, tails, ears and ribbons swing. Springs that it has stay.

    `humanoid` is None for any other body, which gets no new bones.
    """
    strands = find_strands(avatar, humanoid)
    if humanoid and may_add_bones and avatar.triangle_count:
        body = BodySurface(humanoid, swinging_bones(avatar, strands))
        avatar, grown = with_grown_bones(body, find_hanging(body))
        humanoid = same_humanoid(humanoid, avatar)
        strands += grown
    if not strands:
        return Sprung(avatar)
    colliders = fitted_colliders(avatar, humanoid, swinging_bones(avatar, strands))
    untuned = colliding(avatar, humanoid, list(map(_chain, strands)), colliders)
    kinds = [strand.kind for strand in strands]
    springs, behaviour = tuned(avatar, humanoid, untuned, kinds)
    return Sprung(avatar.with_components(avatar.component(Springs).merged(springs, "")), Counter(kinds), behaviour)


def with_refitted_colliders(humanoid: Humanoid, own: Springs) -> Avatar:
    """The chains after its `own` came with a garment. They keep their settings, and collide with this body."""
    avatar = humanoid.avatar
    brought = list(avatar.component(Springs).chains[len(own.chains) :])
    if not brought:
        return avatar.with_components(own)
    colliders = fitted_colliders(avatar, humanoid, swinging_bones(avatar, []))
    return avatar.with_components(own.merged(colliding(avatar, humanoid, brought, colliders), ""))


def same_humanoid(humanoid: Humanoid, avatar: Avatar) -> Humanoid:
    """For its avatar after bones were added, each of which stands as its parent does."""
    old_numbers = {name: bone for bone, name in enumerate(humanoid.avatar.skeleton.names)}
    skeleton = avatar.skeleton
    stance = np.tile(np.eye(4), (len(skeleton), 1, 1))
    for bone, name in enumerate(skeleton.names):
        stance[bone] = humanoid.stance[old_numbers[name]] if name in old_numbers else stance[skeleton.parents[bone]]
    roles = {role: skeleton.names.index(name) for role, name in humanoid.names.items()}
    return replace(humanoid, avatar=avatar, roles=roles, stance=stance)


def _chain(strand: Strand) -> Chain:
    tip = None if strand.tail else vector(strand.tip)
    return Chain(strand.bones[0], tuple(map(Joint, strand.bones)), strand.tail, tip)
