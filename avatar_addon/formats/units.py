"""The unit of a file that states none, or whose stated one is only a default that modellers ignore."""

from dataclasses import replace

from ..model.avatar import Avatar

_CENTIMETRES = 100.0
_LENGTHS_IN_CENTIMETRES = (50, 400)
"""Of avatars, from a small animal to a giant. Hardly any is so many metres long."""


def metre_by_size(avatar: Avatar) -> float:
    shortest, longest = _LENGTHS_IN_CENTIMETRES
    return _CENTIMETRES if shortest <= avatar.size <= longest else 1.0


def with_unit_by_size(avatar: Avatar) -> Avatar:
    return replace(avatar, metre=metre_by_size(avatar))
