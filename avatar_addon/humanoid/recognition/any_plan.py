"""Recognise a body of any plan."""

from ...core.errors import AvaportError
from ...model.avatar import Avatar
from ..completing import completed
from ..plans import FOUR_LEGS, plan_of
from .figure import Figure
from .four_legs import recognise_quadruped
from .recognise import check_order, recognise, require_humanoid


def recognise_figure(avatar: Avatar) -> Figure | None:
    return recognise(avatar) or recognise_quadruped(avatar)


def require_figure(avatar: Avatar, source: str = "") -> Figure:
    """A humanoid is `completed` first. `source` names the avatar in messages."""
    name = source or avatar.name
    figure = recognise_figure(completed(avatar))
    if figure:
        if avatar.roles:
            check_order(figure, name)
        return figure
    if plan_of(avatar.roles) is FOUR_LEGS:
        raise AvaportError(
            f'The bone map of "{name}" does not make it a four-legged animal. '
            "Name its hips, its head, and the upper leg, lower leg and foot of each leg."
        )
    if avatar.roles:
        return require_humanoid(avatar, source)  # which tells what is wrong with the map
    raise AvaportError(
        f'"{name}" is no humanoid and no four-legged animal, and only those can share clips. It can still be exported '
        "and mixed. If it is one of them, name its bones in Blender under Description and Bones, or with --bone-map."
    )


def require_one_plan(source: Figure, onto: Figure) -> None:
    """For playing the clips of the first on the second."""
    if source.plan is not onto.plan:
        raise AvaportError(
            f'"{source.avatar.name}" is {source.plan.words} and "{onto.avatar.name}" is {onto.plan.words}, so they '
            f"cannot share clips. Give clips that were made for {onto.plan.words}."
        )
