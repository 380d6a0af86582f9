"""A bone map as a TOML file: one line for each role, with its bone's name."""

import json
from pathlib import Path

from ..core.errors import AvaportError
from ..core.report import listed
from ..core.tables import Table
from ..model.avatar import Avatar
from ..model.components.humanoid_map import HumanoidMap
from .plans import EVERY_ROLE, TAIL, plan_of


def encode(roles: dict[str, str]) -> bytes:
    """An empty name says that the avatar has no such bone."""
    lines = [f"{role} = {_quoted(roles[role])}" for role in EVERY_ROLE if role in roles]
    return "\n".join(["[bones]", *lines, ""]).encode()


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON's escapes are TOML's too


def read(path: Path) -> dict[str, str]:
    """Bone names by role. The heading `[bones]` may be left out."""
    table = Table.read(path)
    if "bones" in table:
        table.allow(["bones"])
        table = table.table("bones")
    given = [role for role in EVERY_ROLE if role in table]
    table.allow([role for role in plan_of(given).parents if role in given or role not in TAIL[1:]])
    roles: dict[str, str] = {role: table.get(role, str) for role in given}
    if not roles:
        raise AvaportError(f'"{path}" names no bones; write lines such as hips = "Pelvis".')
    first_roles: dict[str, str] = {}
    for role, name in roles.items():
        first = first_roles.setdefault(name, role)
        if name and first != role:
            raise table.fault(role, f'names "{name}", as {first} does; give each role a bone of its own')
    return roles


def _loose(name: str) -> str:
    return " ".join(name.split()).casefold()


def applied(avatar: Avatar, roles: dict[str, str], source: str) -> Avatar:
    """The map outranks what the avatar states. `source` names it in messages."""
    names = avatar.skeleton.names
    loosely = {_loose(name): name for name in names}
    roles = {role: name if name in names else loosely.get(_loose(name), name) for role, name in roles.items()}
    unknown = [name for name in roles.values() if name and name not in names]
    if unknown:
        raise AvaportError(f'"{source}" names {listed(unknown)}, which "{avatar.name}" lacks; correct the bone map.')
    return avatar.with_components(avatar.component(HumanoidMap).overruled(roles))
