"""`avaport teleport`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.errors import AvaportError, SettingsError
from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.mpegv import sidecar
from ...model.avatar import Avatar
from ...teleport.worlds import definitions
from ..command import Command, flag, output, positional
from ..pipeline import sidecars
from ..pipeline.key_options import apply_key_options
from ..pipeline.registry import holds_only_motion
from ..pipeline.sources import open_humanoid, open_mp4
from ..pipeline.targets import check_target, deliver
from ..steps.making.enter_world import go_to_world
from ..steps.making.take_look import TakeLook
from ..steps.runner import run_steps

_PICTURE_ENDING = "_look.png"


@dataclass(frozen=True, kw_only=True)
class TeleportCommand(Command):
    """Carry an avatar to a world, or a sidecar's look onto a template."""

    source: Path = positional("IN")
    target: Path = output()
    to: str | None = flag("--to", "WORLD", "a world's name, or a file of your own", default=None, is_name_or_path=True)
    onto: Path | None = flag("--onto", "TEMPLATE", "the avatar that takes the look of IN, a sidecar", default=None)
    proportions: bool = flag(
        "--proportions", help="take a look's proportions also onto a template of another style", default=False
    )

    shows_bone_map_after = "onto"
    manual = "teleport.md"
    options = EVERY_OPTION

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        if self.to is not None and self.onto is None:
            return self._to_world(self.to, settings, report)
        if self.onto is not None and self.to is None:
            return self._onto_template(self.onto, settings, report)
        raise SettingsError("Give either a world to go to (--to), or a template to put the look onto (--onto).")

    def _to_world(self, world: str, settings: Settings, report: Report) -> Steps[None]:
        if sidecar.is_named_as_one(self.source):
            raise SettingsError(
                f'"{self.source}" holds only a look; put it on a template with --onto, or give the avatar.'
            )
        destination = check_target(self.target, [self.source], settings)
        if self.proportions:
            report.warn("--proportions was not used, since it is for a look that goes --onto a template.")
        definitions.load(world)  # its faults are told before the avatar is opened
        avatar = yield from open_humanoid(self.source, settings, report, motion_only=holds_only_motion(self.target))
        report.source_bytes = self.source.stat().st_size
        avatar, settings = yield from apply_key_options(avatar, settings, report, self.target)
        avatar, settings = yield from go_to_world(avatar, world, settings, report)
        yield from deliver(avatar, destination, settings, report, discard_scene=True)

    def _onto_template(self, template: Path, settings: Settings, report: Report) -> Steps[None]:
        look_file = self.source if sidecar.is_named_as_one(self.source) else sidecars.find_beside(self.source)
        if not look_file:
            raise AvaportError(
                f'"{self.source}" is no sidecar and has none; give the {sidecar.SUFFIX} file of an export.'
            )
        destination = check_target(self.target, [self.source, look_file, template], settings)
        picture_path = self.target.with_name(self.target.stem + _PICTURE_ENDING)
        destination.check(picture_path)
        look = sidecars.read_sidecar(look_file)
        before = yield from open_humanoid(template, settings, report)
        avatar = yield from run_steps(before, report, TakeLook(look, str(look_file), self.proportions))
        companions = {}
        if avatar.triangle_count:
            from ...teleport.look.side_by_side import side_by_side  # Pillow would slow the start of every command

            source = yield from _avatar_beside(look_file)
            companions[picture_path] = yield from offload(
                "Drawing the report's picture", lambda _progress: side_by_side(look, source, before, avatar)
            )
        yield from deliver(avatar, destination, settings, report, discard_scene=True, companions=companions)


def _avatar_beside(look_file: Path) -> Steps[Avatar | None]:
    """The one that a sidecar describes, if it is there. Only the picture needs it, so a damaged one is no error."""
    stem = look_file.name[: -len(sidecar.SUFFIX)]
    path = look_file.with_name(stem + ".mp4")
    if not look_file.name.lower().endswith(sidecar.SUFFIX) or not path.is_file():
        return None
    try:
        return (yield from open_mp4(path)).avatar
    except AvaportError:
        return None
