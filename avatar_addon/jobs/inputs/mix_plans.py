"""Find what a mix's plan refers to: files of motion, and the curves and objects of Blender's open scene."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...animation.mix_plan import MixPlan, Point
from ...core.errors import SettingsError
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ..pipeline import registry


def files_in(plan: MixPlan, avatar: Avatar) -> dict[str, Path]:
    """By the plan's words for them. The name of one of the avatar's own clips is never a file's."""
    own = {clip.name for clip in avatar.clips}
    return {word: Path(word) for word in plan.clips if word not in own and registry.format_of(Path(word))}


def with_guides(plan: MixPlan, points_of: Callable[[str], Array] | None) -> MixPlan:
    """With points in place of the names of objects. `points_of` is None where there is no scene."""

    def points(name: str) -> list[Point]:
        if not points_of:
            raise SettingsError(f'Only a Blender scene has objects such as "{name}"; give points as X,Y,Z.')
        return [tuple(point) for point in points_of(name).tolist()]

    along = points(plan.along) if isinstance(plan.along, str) else plan.along
    if along and len(set(along)) < 2:
        raise SettingsError(f'"{plan.along}" is no curve; choose one for the path.')
    reaches = [
        replace(reach, goal=points(reach.goal)[0]) if isinstance(reach.goal, str) else reach for reach in plan.reaches
    ]
    return replace(plan, along=along, reaches=reaches)


def points_in_scene(name: str) -> Array:
    """(N, 3) of a curve, or the one place of any other object."""
    from ...blender.read import guides

    return guides.points_of(name)
