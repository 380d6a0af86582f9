"""An avatar's components, as custom properties of its leading object. Their names are saved in people's files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from bpy import types

from ..formats.mpegv import sidecar
from ..model.avatar import Avatar
from ..model.components.characteristics import Characteristics
from ..model.components.credits import Credits
from ..model.components.humanoid_map import HumanoidMap
from ..model.material import Toon

ROLES_PROPERTY = "avaport_roles"
CREDITS_PROPERTY = "avaport_credits"
SIDECAR_PROPERTY = "avaport_sidecar"
THUMBNAIL_PROPERTY = "avaport_thumbnail"
TOON_PROPERTY = "avaport_toon"
"""On a material. Its other maps lead into reroute nodes with this name and their role."""
_LONGEST_PROPERTY_NAME = 63
"""Blender's limit for the name of a custom property, in bytes."""


@dataclass(frozen=True)
class KeptToon:
    """What a toon material has beyond the flat shader that Blender shows for it."""

    toon: Toon
    emission: tuple[float, float, float]
    normal_strength: float


def store_components(lead: types.Object, avatar: Avatar) -> None:
    if avatar.has(Credits):
        lead[CREDITS_PROPERTY] = json.dumps(avatar.credits)
    if avatar.has(Characteristics):
        lead[SIDECAR_PROPERTY] = sidecar.encode(avatar.characteristics).decode()
    if avatar.has(HumanoidMap):
        store_roles(lead, avatar.roles)


def store_roles(lead: types.Object, roles: Mapping[str, str]) -> None:
    """A role that is too long for a property's name is cut between two characters."""
    lead[ROLES_PROPERTY] = {
        role.encode(errors="ignore")[:_LONGEST_PROPERTY_NAME].decode(errors="ignore"): bone
        for role, bone in roles.items()
    }


def with_stored_components(avatar: Avatar, lead: types.Object) -> Avatar:
    stored_roles = dict(lead.get(ROLES_PROPERTY, {}))
    roles = {role: name for role, name in stored_roles.items() if name in avatar.skeleton.names}
    credits = json.loads(lead.get(CREDITS_PROPERTY, "{}"))
    return avatar.with_components(HumanoidMap(roles), Credits(credits), stored_characteristics(lead))


def stored_characteristics(lead: types.Object) -> Characteristics:
    text = lead.get(SIDECAR_PROPERTY)
    return sidecar.decode(text.encode(), f'the description of "{lead.name}"') if text else Characteristics()
