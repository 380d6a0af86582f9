"""For a world whose poses and cameras have fixed heights.

The avatar is scaled until its eyes are at the world's height. Its hips' joint is then slid to theirs, which changes
nothing of its shape: all else hangs from that joint, so the world's poses stand a body of any proportions on the floor.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...humanoid.body import Body
from ...model.avatar import Avatar
from ...model.posing import bases_for, skinning_matrices
from .definitions import World

_SLACK = 0.15
"""Of a height. Eyes that are further off leave a close view of the head."""


def scale_for(body: Body, world: World) -> float:
    """From the avatar's units to the world's metres."""
    eye_height = body.height_of("leftEye") if world.eye_height else 0.0
    return world.eye_height / eye_height if eye_height > 0 else 1 / body.avatar.metre


def with_hips_at_height(avatar: Avatar, world: World) -> Avatar:
    """For an avatar that stands on the floor. Its skin and its other joints move as before."""
    if not world.hips_height:
        return avatar
    old = avatar.skeleton
    rest = old.rest.copy()
    rest[old.names.index(avatar.roles["hips"]), 2, 3] = world.hips_height
    skeleton = replace(old, rest=rest)
    clips = (clip.with_bases(bases_for(skeleton, skinning_matrices(old, clip) @ rest)) for clip in avatar.clips)
    return replace(avatar, skeleton=skeleton, clips=tuple(clips))


def size_faults(body: Body, world: World) -> Iterator[tuple[str, str]]:
    for topic, role, wanted in (("Hips", "hips", world.hips_height), ("Eyes", "leftEye", world.eye_height)):
        if wanted and abs(body.height_of(role) - wanted) > _SLACK * wanted:
            yield topic, f"they are {body.height_of(role):.2f} m above the soles, and not {wanted:g}"
