"""What a step is: a frozen dataclass whose fields are its options, with a function from an avatar to a new one.

A step does only its own work. `runner.py` does what holds for all of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from ...core.report import Change, Report
from ...core.steps import Progress
from ...model.avatar import Avatar


@dataclass(frozen=True)
class Outcome:
    avatar: Avatar
    change: Change | None = None
    """What was done, and the error that was measured. None where there was nothing to do."""
    new_bone_names: Mapping[str, str] = field(default_factory=dict)
    """By their old ones, for options that name bones."""


class Step(ABC):
    label: ClassVar[str]
    """What the progress bar says meanwhile."""
    options: ClassVar[tuple[str, ...]] = ()
    """The names of the options in `Settings` that its fields come from."""
    changes_only_clips: ClassVar[bool] = False
    """Clips are no part of a VRM, so its licence does not speak of them."""

    @property
    def contributors(self) -> tuple[Avatar, ...]:
        """The other avatars of which it takes something. Their credits and licences then count too."""
        return ()

    @abstractmethod
    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        """This may run on another thread, so it must not touch Blender.

        It changes names through `model/edits.py`, so that the components follow, and leaves `avatar.changes` alone.
        """
