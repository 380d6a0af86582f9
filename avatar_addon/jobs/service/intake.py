"""Make an item of the library from an upload or a starter: in full, light for phones, and as an icon."""

from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps, ImageStat

from ...animation.gestures import puppet
from ...animation.gestures.score import Stroke
from ...animation.retarget.retargeting import retarget
from ...core.errors import AvaportError, DamagedFileError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...create.characters.recipe import from_seed
from ...formats.mp4.kinds import Kind
from ...geometry import framing
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...humanoid.completing import completed
from ...humanoid.measuring import HEAD, body_points
from ...humanoid.mixes import Mix, key_of, mixes_of
from ...humanoid.recognition.four_legs import recognise_quadruped
from ...humanoid.recognition.recognise import recognise, require_humanoid
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.characteristics import Characteristics
from ...model.components.humanoid_map import HumanoidMap
from ...model.leaps import without_calibration
from ...model.material import from_hex_digits
from ...model.mesh import Mesh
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
_LONGEST_CLIP_SECONDS = 30
_MOST_PIXELS = 40_000_000
_WEBP_QUALITY = 80
_DARK_WALL = "#39465c"
_LIGHT_WALL = "#dfe3ea"
_MID_GREY = 128

_ICON_PIXELS = 144
_PICTURE_SIDES = {"full": 1440, "light": 540, "icon": _ICON_PIXELS}
_HEAD_VIEW_AXES = framing.looking(np.eye(3), yaw=12, pitch=3)
_HEAD_VIEW_MARGIN = 1.15
_CLIP_VIEW_AXES = framing.looking(np.eye(3), yaw=30, pitch=5)
_GESTURE_FLOOR_METRES = 0.7
"""A gesture's icon shows what the puppet has above this."""

# The lamps on a starter background. Each takes a random place, and a random share of each range above its least.
_LAMP_COUNT = 26
_LAMP_COLOUR = (255, 240, 215)
_LAMP_BLUR_PIXELS = 9
_WALL_SHARE = 0.6
"""Of the picture's height, from the top."""
_LEAST_LAMP_RADIUS = 0.015
_LAMP_RADIUS_RANGE = 0.04
"""Shares of the picture's side."""
_LEAST_LAMP_OPACITY = 15
_LAMP_OPACITY_RANGE = 35
"""Of 255."""


@dataclass(frozen=True)
class _Item:
    """An avatar or a clip, before it is compressed."""

    full: Avatar
    light: Avatar
    icon: bytes


def intake(
    report: Report, _settings: Settings, kind: str, folder: Path, starter: str, upload: Path | None
) -> Steps[None]:
    """`starter` is a seed, a gesture or a colour."""
    if kind == "background":
        picture = _opened(upload) if upload else _starter_background(starter)
        for name, side in _PICTURE_SIDES.items():
            _write(folder / f"{name}.webp", _webp(ImageOps.fit(picture, (side, side))), report)
        return
    source = yield from _obtain_source(kind, starter, upload, report)
    if kind == "avatar":
        item = yield from _avatar_item(source, report)
    else:
        item = _clip_item(source, starter, report)
    yield from deliver(item.full, Destination(folder / "full.mp4", Kind.AVATAR), _FULL, report, discard_scene=True)
    yield from _write_light(item.light, folder / "light.mp4", LIGHT_BYTES[kind])
    _write(folder / "icon.webp", item.icon, report)


def _obtain_source(kind: str, starter: str, upload: Path | None, report: Report) -> Steps[Avatar]:
    def open_file(path: Path) -> Steps[Avatar]:
        return open_source(path, Settings(), report)

    if upload:
        _require_self_contained(upload)
        source = yield from open_file(upload)
        if recognise_quadruped(source) and not recognise(source):
            raise AvaportError(f'"{upload.name}" is a four-legged animal; the library takes only humanoids.')
        require_humanoid(completed(source), upload.name)
        return source
    if kind == "avatar":
        return (yield from make_character(from_seed(int(starter)), None, open_file, report))
    return puppet.starter(starter)


def _require_self_contained(upload: Path) -> None:
    try:
        references = registry.source_format(upload).references(upload)
    except DamagedFileError as error:  # its words are a parser's
        advice = f'"{upload.name}" is damaged, or is no {upload.suffix} file of glTF 2; export it again.'
        raise AvaportError(advice) from error
    if references:
        raise AvaportError(f'"{upload.name}" refers to other files; export it with everything inside.')


def _write_light(avatar: Avatar, path: Path, most_bytes: int) -> Steps[None]:
    """The search for a size is slow, so it runs only where the usual settings are not enough."""
    destination = Destination(path, Kind.AVATAR)
    yield from deliver(avatar, destination, _LIGHT, Report(), discard_scene=True)
    if path.stat().st_size > most_bytes:
        yield from deliver(avatar, destination, replace(_LIGHT, max_size=most_bytes), Report(), discard_scene=True)


def _write(path: Path, data: bytes, report: Report) -> None:
    with Destination(path).writing(report) as outputs:
        outputs.write(path, data)


def _avatar_item(source: Avatar, report: Report) -> Steps[_Item]:
    """It stands on the origin and faces forward. The light one has only an open mouth for a face."""
    if not source.triangle_count:
        raise AvaportError(f'"{source.name}" has no mesh; upload it as a clip.')
    still = source.with_clips()
    with_face = yield from run_steps(still, report, MakeFace())
    upright = edits.transform(with_face, facing_axes(still).T, 1 / source.metre, np.zeros(3), metre=1)
    avatar = _on_origin(upright)
    mouth = mixes_of(avatar).get("aa", ())
    light = replace(
        avatar,
        meshes=tuple(_with_only_mouth(mesh, mouth) for mesh in avatar.meshes),
        components=(avatar.component(HumanoidMap), Characteristics()),
    )
    return _Item(avatar, light, _head_icon(avatar))


def _on_origin(avatar: Avatar) -> Avatar:
    """With its hips above the origin, and its lowest point on the floor."""
    hips = require_humanoid(completed(avatar)).between("UpperLeg")
    floor = avatar.bounds[0, 2]
    return edits.transform(avatar, np.eye(3), 1, -np.append(hips[:2], floor))


def _with_only_mouth(mesh: Mesh, mouth: Mix) -> Mesh:
    """The other shape keys are applied as they are set."""
    key = key_of(mesh, mouth, "aa")
    return replace(mesh, positions=mesh.shaped(), shape_keys=(key,) if len(key.vertices) else ())


def _head_icon(avatar: Avatar) -> bytes:
    head = body_points(require_humanoid(completed(avatar)), *HEAD)
    view = framing.frame(head if len(head) else avatar.bounds, _HEAD_VIEW_AXES)
    return _icon(avatar, rest_pose(avatar), replace(view, side=_HEAD_VIEW_MARGIN * view.side))


def _clip_item(source: Avatar, starter: str, report: Report) -> _Item:
    """On the puppet, whose bones every phone can lend to any humanoid."""
    clip = _shortened_first_clip(source, report)
    if not starter:
        (clip,) = retarget(source.with_clips(clip), puppet.puppet(), Report())
        whole_frames = clip.frames[0] + np.arange(int(clip.span) + 1.0)
        clip = clip.at(whole_frames)
    player = puppet.puppet().with_clips(clip)
    return _Item(player, player, _clip_icon(player, starter))


def _shortened_first_clip(source: Avatar, report: Report) -> Clip:
    if not source.clips:
        raise AvaportError(f'"{source.name}" has no clips; give a file with motion.')
    clip = without_calibration(source.clips[0])
    longest_span = _LONGEST_CLIP_SECONDS * source.fps
    if len(source.clips) > 1 or clip.span > longest_span:
        report.warn(f'Only the first clip, "{clip.name}", is taken, and at most {_LONGEST_CLIP_SECONDS} s of it.')
    return clip.take(np.flatnonzero(clip.frames <= clip.frames[0] + longest_span))


def _clip_icon(player: Avatar, gesture: str) -> bytes:
    """A gesture is shown at its stroke and without the legs; any other clip whole, and at its middle."""
    (clip,) = player.clips
    if gesture:
        preparation_seconds = -Stroke(gesture, 0).span[0]
        offset = preparation_seconds * player.fps
    else:
        offset = clip.span / 2
    moment = clip.at(clip.frames[:1] + offset)
    points = outline(player, moment)[0]
    if gesture:
        points = points[points[:, 2] > _GESTURE_FLOOR_METRES]
    return _icon(stick_figure.visible(player), moment, framing.frame(points, _CLIP_VIEW_AXES))


def _icon(avatar: Avatar, moment: Clip, view: framing.View) -> bytes:
    return _webp(Image.fromarray(portrait(avatar, view, _ICON_PIXELS, moment)[::-1]))


def _webp(picture: Image.Image) -> bytes:
    data = BytesIO()
    picture.save(data, "WEBP", quality=_WEBP_QUALITY)
    return data.getvalue()


def _opened(path: Path) -> Image.Image:
    try:
        with Image.open(path, formats=("PNG", "JPEG", "WEBP")) as picture:
            if picture.width * picture.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            pixels = pictures.pixels_of(ImageOps.exif_transpose(picture))
    except Image.DecompressionBombError as error:
        raise AvaportError(f'"{path.name}" has over {_MOST_PIXELS:,} pixels; make it smaller.') from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise AvaportError(f'"{path.name}" is no PNG, JPEG or WebP picture; save it as one.') from error
    return _on_wall(pixels, path.name)


def _on_wall(pixels: Array, name: str) -> Image.Image:
    """Lay (H, W, 4) bytes, from the bottom row, over a wall that they stand out from wherever they let it through."""
    picture = Image.fromarray(pixels[::-1])
    opacity = picture.getchannel("A")
    if not opacity.getbbox():
        raise AvaportError(f'"{name}" is wholly transparent; choose a picture that shows something.')
    (brightness,) = ImageStat.Stat(picture.convert("L"), opacity).mean
    wall = Image.new("RGB", picture.size, _DARK_WALL if brightness > _MID_GREY else _LIGHT_WALL)
    wall.paste(picture, mask=opacity)
    return wall


def _starter_background(colour: str) -> Image.Image:
    """A studio of that colour, with lamps out of focus on its wall."""
    side = _PICTURE_SIDES["full"]
    red, green, blue = from_hex_digits(colour)
    picture = backdrop((red / 255, green / 255, blue / 255), (side, side))
    glow = Image.new("L", (side, side))
    pen = ImageDraw.Draw(glow)
    for x, y, size, strength in np.random.default_rng(red).random((_LAMP_COUNT, 4)):
        centre = (x * side, _WALL_SHARE * y * side)
        radius = (_LEAST_LAMP_RADIUS + _LAMP_RADIUS_RANGE * size) * side
        opacity = int(_LEAST_LAMP_OPACITY + _LAMP_OPACITY_RANGE * strength)
        pen.circle(centre, radius, opacity)
    picture.paste(_LAMP_COLOUR, mask=glow.filter(ImageFilter.GaussianBlur(_LAMP_BLUR_PIXELS)))
    return picture
