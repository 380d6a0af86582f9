"""Make an item of the library from an upload or a starter: in full, light for phones, and as an icon."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from ...animation.gestures import puppet
from ...animation.gestures.score import Stroke
from ...animation.retarget.retargeting import retarget
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...create.characters.recipe import from_seed
from ...formats.mp4.kinds import Kind
from ...geometry import framing
from ...humanoid.body import facing_axes
from ...humanoid.completing import completed
from ...humanoid.face.mixes import key_of, mixes_of
from ...humanoid.measuring import HEAD, body_points
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.characteristics import Characteristics
from ...model.components.humanoid_map import HumanoidMap
from ...model.leaps import without_calibration
from ...model.material import from_hex_digits
from ...model.posing import outline
from ...rendering import stick_figure
from ...rendering.painter import portrait
from ..inputs.characters import make_character
from ..outputs.destination import Destination
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..pipeline.targets import deliver
from ..steps.making.make_face import MakeFace
from ..steps.runner import run_steps
from ..video.compositing import backdrop
from ..video.subject import rest_pose

LIGHT_BYTES = {"avatar": 200_000, "clip": 60_000}
_LIGHT = Settings(tolerance=3, triangles=9000, texture_size=512)
_FULL = Settings(tolerance=0.5, triangles=70_000, texture_size=2048)
_ICON, _MOST_PIXELS, _LONGEST_CLIP_SECONDS = 144, 40_000_000, 30
_PICTURE_SIDES = {"full": 1440, "light": 540, "icon": _ICON}


def intake(
    report: Report, _settings: Settings, kind: str, folder: Path, starter: str, upload: Path | None
) -> Steps[None]:
    """`starter` is a seed, a gesture or a colour."""
    if kind == "background":
        picture = _opened(upload) if upload else _lights(starter)
        for name, side in _PICTURE_SIDES.items():
            _keep(folder / f"{name}.webp", _webp(ImageOps.fit(picture, (side, side))), report)
        return
    if upload:
        if registry.source_format(upload).references(upload):
            raise AvaportError(f'"{upload.name}" refers to other files; export it with everything inside.')
        source = yield from open_source(upload, Settings(), report)
        require_humanoid(completed(source), upload.name)
    elif kind == "avatar":
        source = yield from make_character(
            from_seed(int(starter)), None, lambda path: open_source(path, Settings(), report), report
        )
    else:
        source = puppet.starter(starter)
    if kind == "avatar":
        full, light, icon = yield from _avatar(source, report)
    else:
        full, light, icon = _clip(source, starter, report)
    full_file = Destination(folder / "full.mp4", Kind.AVATAR)
    light_file = Destination(folder / "light.mp4", Kind.AVATAR)
    yield from deliver(full, full_file, _FULL, report, discard_scene=True)
    yield from deliver(light, light_file, _LIGHT, Report(), discard_scene=True)
    if light_file.path.stat().st_size > LIGHT_BYTES[kind]:
        yield from deliver(light, light_file, replace(_LIGHT, max_size=LIGHT_BYTES[kind]), Report(), discard_scene=True)
    _keep(folder / "icon.webp", icon, report)


def _keep(path: Path, data: bytes, report: Report) -> None:
    with Destination(path).writing(report) as outputs:
        outputs.write(path, data)


def _avatar(source: Avatar, report: Report) -> Steps[tuple[Avatar, Avatar, bytes]]:
    """It stands on the origin and faces forward. The light one has only an open mouth for a face."""
    if not source.triangle_count:
        raise AvaportError(f'"{source.name}" has no mesh; upload it as a clip.')
    with_face = yield from run_steps(source.with_clips(), report, MakeFace())
    avatar = edits.transform(
        with_face,
        facing_axes(source.with_clips()).T,
        1 / source.metre,
        np.zeros(3),
        metre=1,
    )
    humanoid = require_humanoid(completed(avatar))
    avatar = edits.transform(avatar, np.eye(3), 1, -np.append(humanoid.between("UpperLeg")[:2], avatar.bounds[0, 2]))
    mouth = mixes_of(avatar).get("aa", ())
    meshes = tuple(
        replace(m, positions=m.shaped(), shape_keys=tuple(k for k in [key_of(m, mouth, "aa")] if len(k.vertices)))
        for m in avatar.meshes
    )
    light = replace(avatar, meshes=meshes, components=(avatar.component(HumanoidMap), Characteristics()))
    head = body_points(require_humanoid(completed(avatar)), *HEAD)
    view = framing.frame(head if len(head) else avatar.bounds, framing.looking(np.eye(3), 12, 3))
    return avatar, light, _icon(avatar, rest_pose(avatar), replace(view, side=1.15 * view.side))


def _clip(source: Avatar, starter: str, report: Report) -> tuple[Avatar, Avatar, bytes]:
    """On the puppet, whose bones every phone can lend to any humanoid."""
    if not source.clips:
        raise AvaportError(f'"{source.name}" has no clips; give a file with motion.')
    clip = without_calibration(source.clips[0])
    if len(source.clips) > 1 or clip.span > _LONGEST_CLIP_SECONDS * source.fps:
        report.warn(f'Only the first clip, "{clip.name}", is taken, and at most {_LONGEST_CLIP_SECONDS} s of it.')
    clip = clip.take(np.flatnonzero(clip.frames <= clip.frames[0] + _LONGEST_CLIP_SECONDS * source.fps))
    if not starter:
        (clip,) = retarget(source.with_clips(clip), puppet.puppet(), Report())
        clip = clip.at(clip.frames[0] + np.arange(int(clip.span) + 1.0))
    plain = puppet.puppet().with_clips(clip)
    moment = clip.at(clip.frames[:1] + (-Stroke(starter, 0).span[0] * plain.fps if starter else clip.span / 2))
    points = outline(plain, moment)[0]
    view = framing.frame(points[points[:, 2] > 0.7] if starter else points, framing.looking(np.eye(3), 30, 5))
    return plain, plain, _icon(stick_figure.visible(plain), moment, view)


def _icon(avatar: Avatar, moment: Clip, view: framing.View) -> bytes:
    return _webp(Image.fromarray(portrait(avatar, view, _ICON, moment)[::-1]))


def _webp(picture: Image.Image) -> bytes:
    picture.save(data := BytesIO(), "WEBP", quality=80)
    return data.getvalue()


def _opened(path: Path) -> Image.Image:
    try:
        with Image.open(path, formats=("PNG", "JPEG", "WEBP")) as picture:
            if picture.width * picture.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            return ImageOps.exif_transpose(picture).convert("RGB")
    except Image.DecompressionBombError as error:
        raise AvaportError(f'"{path.name}" has over {_MOST_PIXELS:,} pixels; make it smaller.') from error
    except OSError as error:
        raise AvaportError(f'"{path.name}" is no PNG, JPEG or WebP picture; save it as one.') from error


def _lights(colour: str) -> Image.Image:
    """A studio of that colour, with lights out of focus on its wall."""
    side, (red, green, blue) = _PICTURE_SIDES["full"], from_hex_digits(colour)
    picture, glow = backdrop((red / 255, green / 255, blue / 255), (side, side)), Image.new("L", (side, side))
    for x, y, size, strength in np.random.default_rng(red).random((26, 4)):
        ImageDraw.Draw(glow).circle((x * side, 0.6 * y * side), (0.015 + 0.04 * size) * side, int(15 + 35 * strength))
    picture.paste((255, 240, 215), mask=glow.filter(ImageFilter.GaussianBlur(9)))
    return picture
