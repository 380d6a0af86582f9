"""The bones of the parts that people look at most, which adapting spares."""

from ....humanoid.recognition.recognise import recognise
from ....model.avatar import Avatar


def head_bones(avatar: Avatar) -> tuple[int, ...]:
    return _bones_from(avatar, "head")


def hand_bones(avatar: Avatar) -> tuple[int, ...]:
    return _bones_from(avatar, "leftHand", "rightHand")


def _bones_from(avatar: Avatar, *roles: str) -> tuple[int, ...]:
    """Those of the roles, and all below them. An avatar that is no humanoid has none."""
    humanoid = recognise(avatar)
    if not humanoid:
        return ()
    tops = (humanoid.roles[role] for role in roles if role in humanoid.roles)
    return tuple(bone for top in tops for bone in humanoid.avatar.skeleton.subtree(top))
