"""The report's picture of a look: its source, the template and the result, side by side.

Each column has the face, the whole body, and the colours as they measure. A source that is only a sidecar shows what
that states.
"""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...geometry import framing
from ...geometry.arrays import Array
from ...humanoid import measuring
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...humanoid.template.head_fit import fit_head
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...model.material import from_hex, to_hex
from ...rendering.painter import painter_for
from .colours.finding import colours_of
from .colours.parameters import COLOURS

# In pixels.
_SIDE = 360
_LINE = 24
_MARGIN = 12
_EM = 15
_SWATCH = 56
_OVERSAMPLING = 2
"""A close-up needs more of each image than a picture of the whole avatar does."""

_BACKGROUND = (104, 114, 124)
_INK = "white"
_YAW_DEGREES = 15
_FACE_SIDE = 4.8  # in distances between the eyes
_FACE_CENTRE = np.array([0, 0.5, -0.2])  # the same, from between the eyes
_LONGEST_TEXT = 18
_USUAL_SLIDER = "0.5"


def side_by_side(look: Characteristics, source: Avatar | None, template: Avatar, result: Avatar) -> bytes:
    """A PNG file."""
    stated = {name: text for values in look.appearance.values() for name, text in values.items()}
    columns = [_column("Source", source, stated), _column("Template", template), _column("Result", result)]
    sheet = Image.new("RGB", (len(columns) * _SIDE, columns[0].height))
    for number, column in enumerate(columns):
        sheet.paste(column, (number * _SIDE, 0))
    file = BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()


def _column(title: str, avatar: Avatar | None, stated: dict[str, str] | None = None) -> Image.Image:
    """`stated` are a sidecar's texts by parameter, which take the place of measuring."""
    top = _LINE + _MARGIN
    colours_top = top + 2 * _SIDE
    column = Image.new("RGB", (_SIDE, colours_top + len(COLOURS) * _LINE + _MARGIN), _BACKGROUND)
    pen = ImageDraw.Draw(column)
    pen.font = ImageFont.load_default(_EM)
    humanoid = recognise(avatar) if avatar and avatar.triangle_count else None
    if humanoid:
        for row, pixels in enumerate(portraits(humanoid)):
            portrait = Image.fromarray(np.ascontiguousarray(pixels[::-1]))
            column.paste(portrait, (0, top + row * _SIDE), portrait)
    elif stated:
        title += ", as its sidecar states it"
        others = [(name, text) for name, text in stated.items() if name not in COLOURS and text != _USUAL_SLIDER]
        _write_rows(pen, others[: 2 * _SIDE // _LINE - 1], top)
    pen.text((_MARGIN, _MARGIN), title, _INK)
    colours = stated or (colours_of(humanoid) if humanoid else {})
    _write_rows(pen, [(name, colours.get(name, "none")) for name in COLOURS], colours_top)
    return column


def _write_rows(pen: ImageDraw.ImageDraw, rows: list[tuple[str, str]], top: int) -> None:
    """Each is a parameter and its text. A colour gets a swatch."""
    for number, (name, text) in enumerate(rows):
        y = top + number * _LINE
        colour = from_hex(text) if name.endswith("Color") else None
        if colour is not None:
            text = to_hex(colour)
            pen.rectangle((_SIDE - _MARGIN - _SWATCH, y, _SIDE - _MARGIN, y + _LINE - 1), text)
        pen.text((_MARGIN, y), name[:_LONGEST_TEXT], _INK)
        pen.text((_SIDE // 2, y), " ".join(text.split())[:_LONGEST_TEXT], _INK)


def portraits(humanoid: Humanoid) -> list[Array]:
    """(side, side, 4) bytes, from the bottom row: of the face, and of all of it."""
    avatar = humanoid.avatar
    axes = framing.looking(humanoid.axes, yaw=_YAW_DEGREES)
    whole = framing.frame(np.concatenate([mesh.shaped() for mesh in avatar.meshes]), axes)
    head = measuring.body_points(humanoid, *measuring.HEAD) @ humanoid.axes.T
    face = framing.frame(head, axes) if len(head) else whole
    if fit := fit_head(humanoid):
        spacing = fit.landmarks.spacing
        centre = fit.landmarks.between_eyes + spacing * _FACE_CENTRE
        face = framing.View(axes, humanoid.axes @ centre, _FACE_SIDE * spacing)
    painter = painter_for(avatar, _OVERSAMPLING * _SIDE)
    return [painter.picture(view, (_SIDE, _SIDE)) for view in (face, whole)]
