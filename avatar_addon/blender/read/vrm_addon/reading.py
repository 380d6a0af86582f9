"""The set-up on an armature as components. The add-on holds one for each version of VRM, and the chosen one counts.

It also attaches its defaults to every armature that it sees. Those give no component.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from bpy import types

from ....core.report import Report
from ....formats.vrm.terms import OLD_BONES
from ....humanoid.roles import PARENTS
from ....model.avatar import Avatar
from ....model.components.component import Component
from ....model.components.constraints import Constraints
from ....model.components.credits import Credits
from ....model.components.expressions import Expressions
from ....model.components.first_person import FirstPerson
from ....model.components.gaze import Gaze
from ....model.components.humanoid_map import HumanoidMap
from ....model.components.springs import Springs
from ....model.components.thumbnail import Thumbnail
from ....model.components.vrm_origin import VrmOrigin
from ...images import ImageReader
from ..bones import RigReading
from ..evaluator import Evaluator
from . import expressions, meta, sight, springs
from .constraints import constraints_of
from .groups import Group, extension_of, is_older, snake_case
from .targets import Targets

_MOST_NAMED = 6
"""How many missing things a warning lists."""
_FIRST_WITH_VRM_1_BY_DEFAULT = (3, 14, 0)
"""A release of the add-on."""


def read_set_up(avatar: Avatar, evaluator: Evaluator, rig: RigReading, report: Report) -> list[Component]:
    """Of the kinds that the avatar lacks. The evaluator must be at rest."""
    if not evaluator.objects.rigs:
        return []
    extension = extension_of(evaluator.objects.lead.data)
    if extension.values is None:
        return []
    targets = Targets(avatar, evaluator, rig)
    found = [read() for kind, read in _readers(extension, targets, report).items() if not avatar.has(kind)]
    missing = list(dict.fromkeys(targets.missing))
    if missing:
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        report.warn(
            "Some of the VRM add-on's entries are left out, since they name what is gone, hidden or not exported: "
            f"{', '.join(missing[:_MOST_NAMED])}{more}. Restore that, or correct the entries in the add-on."
        )
    return found


def with_lacking(avatar: Avatar, components: Iterable[Component]) -> Avatar:
    return avatar.with_components(*(each for each in components if not avatar.has(type(each))))


def _chosen_version(extension: Group) -> Literal[0, 1]:
    default = 0 if is_older(extension, *_FIRST_WITH_VRM_1_BY_DEFAULT) else 1
    return 1 if extension.number("spec_version", default) else 0


def _readers(extension: Group, targets: Targets, report: Report) -> dict[type[Component], Callable[[], Component]]:
    """Each runs only if its kind is wanted, so that an overruled one gives no warning."""
    version = _chosen_version(extension)
    vrm = extension.group(f"vrm{version}")
    roles = _roles(vrm.group("humanoid"), version, targets)
    info = vrm.group("meta")
    thumbnail_field = "thumbnail_image" if version else "texture"
    readers: dict[type[Component], Callable[[], Component]] = {
        HumanoidMap: lambda: HumanoidMap(roles),
        Thumbnail: lambda: _thumbnail(info.block(thumbnail_field, types.Image), targets, report),
        FirstPerson: lambda: sight.first_person(vrm.group("first_person"), version, targets),
    }
    if version:
        readers[Expressions] = lambda: expressions.new_expressions(vrm.group("expressions"), targets)
        readers[Springs] = lambda: springs.new_springs(extension.group("spring_bone1"), targets, report)
    else:
        readers[Springs] = lambda: springs.old_springs(vrm.group("secondary_animation"), targets)
        groups = vrm.group("blend_shape_master")
        if roles or any(row.rows("binds") or row.rows("material_values") for row in groups.rows("blend_shape_groups")):
            readers[Expressions] = lambda: expressions.old_expressions(groups, targets)
    if roles or meta.is_filled_in(info, version):
        readers[Credits] = lambda: Credits(meta.terms_of(info, version))
    if roles:
        readers[VrmOrigin] = lambda: VrmOrigin(version)
    if roles and version:
        readers[Constraints] = lambda: constraints_of(targets)
    if "head" in roles:
        read_gaze = sight.new_gaze if version else sight.old_gaze
        readers[Gaze] = lambda: read_gaze(extension, roles["head"], targets)
    return readers


def _roles(humanoid: Group, version: int, targets: Targets) -> dict[str, str]:
    """A bone that has two roles keeps the upper."""
    if version:
        entries = {role: humanoid.group("human_bones", snake_case(role)) for role in PARENTS}
    else:
        first_rows = {row.text("bone"): row for row in reversed(humanoid.rows("human_bones"))}
        entries = {role: first_rows.get(OLD_BONES.get(role, role), Group()) for role in PARENTS}
    roles: dict[str, str] = {}
    for role, entry in entries.items():
        bone = targets.bone(entry.group("node"))
        if bone and bone not in roles.values():
            roles[role] = bone
    return roles


def _thumbnail(image: types.Image | None, targets: Targets, report: Report) -> Thumbnail:
    reader = ImageReader(report)
    if image and reader.index(image) is None:
        targets.missing.append(f'the thumbnail "{image.name}"')
    return Thumbnail(reader.images[0] if reader.images else None)
