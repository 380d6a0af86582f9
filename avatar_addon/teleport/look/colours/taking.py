"""Give a template the colours of a look, and measure them again on the result."""

from dataclasses import dataclass, field, replace

import numpy as np

from ....geometry.arrays import Array
from ....humanoid.recognition.recognise import require_humanoid
from ....model.avatar import Avatar
from ....model.material import from_hex, to_hex
from ..personalising import Fitting, quoted
from . import lab
from .finding import Colouring, find_colours
from .layout import lay_out
from .mixing import Mixer
from .painting import painted
from .parameters import REGIONS, Region

TOLERANCE = 5.0
"""In delta E. A colour is taken if the result measures within this of it."""
_WORTH_CORRECTING = 3.0
_LARGEST_CORRECTION = 15.0
"""A miss beyond this comes from measuring something else, and aiming off would spoil the paint."""
_UNCHANGED = 1.0

# In sRGB, and matters of taste.
_LIP_TINT = np.array([0.85, 0.71, 0.79])
_LIP_LIGHTENING = 0.015
_BROW_SHADE = 0.68
_SKIN_IN_BROWS = 0.2
"""It shows between the hairs. Without it, grey brows look blue."""
_LIGHTEST_BROW = 0.72  # of the skin's L
_NAIL_COLOUR = np.array([0.93, 0.76, 0.72])
_NAIL_OPACITY = 0.45
_VARNISH_GAP = 2.0
_NEED_A_FIT = (Region.LIPS, Region.BROWS, Region.IRIS)


@dataclass(frozen=True)
class Repainted:
    """What was done, by parameter. Colours are (3,) CIELAB."""

    avatar: Avatar
    wanted: dict[str, Array] = field(default_factory=dict)
    before: dict[Region, Array] = field(default_factory=dict)
    has_face: bool = False


def take_colours(fitting: Fitting) -> Repainted:
    wanted = _wanted_colours(fitting)
    hair = wanted.get("HairColor")  # it counts for the brows of a bald template too
    template = find_colours(require_humanoid(fitting.avatar)) if wanted else None
    for name in list(wanted):
        if not template or REGIONS[name] not in template.colours:
            fitting.refused[name] = _why_missing(template, REGIONS[name])
            del wanted[name]
    if not template or not wanted:
        return Repainted(fitting.avatar)
    fitting.avatar, reached = _recoloured(template, {REGIONS[name]: colour for name, colour in wanted.items()}, hair)
    repainted = Repainted(fitting.avatar, wanted, template.colours, has_face=template.face is not None)
    _judge(fitting, repainted, reached)
    return repainted


def confirm_colours(fitting: Fitting, repainted: Repainted) -> None:
    """Measure them once more if the avatar has changed since, as a face of another shape is fitted otherwise."""
    if repainted.wanted and fitting.avatar is not repainted.avatar:
        result = find_colours(require_humanoid(fitting.avatar))
        _judge(fitting, repainted, result.colours if result else {})


def _judge(fitting: Fitting, repainted: Repainted, reached: dict[Region, Array]) -> None:
    """Enter each colour as taken or refused, with the look's, the template's and the result's side by side."""
    for name, colour in repainted.wanted.items():
        region = REGIONS[name]
        fitting.taken.pop(name, None)
        fitting.refused.pop(name, None)
        if region not in reached:
            fitting.refused[name] = "it was painted, but cannot be told from what is around it"
            continue
        miss = lab.delta_e(reached[region], colour)
        row = f"look {_text(colour)}, template {_text(repainted.before[region])}, result {_text(reached[region])}"
        row += f": delta E {miss:.1f}"
        if region == Region.SKIN and not repainted.has_face:
            row += "; no face was found, so skin was told by its colour alone"
        verdicts = fitting.taken if miss <= TOLERANCE else fitting.refused
        verdicts[name] = row


def _wanted_colours(fitting: Fitting) -> dict[str, Array]:
    """(3,) CIELAB, by parameter. Texts that are no colours are refused."""
    wanted = {}
    for name in [name for name in REGIONS if name in fitting.waiting]:
        text = fitting.waiting.pop(name)
        colour = from_hex(text)
        if colour is None:
            fitting.refused[name] = f"{quoted(text)} is no colour such as #C68642"
        else:
            wanted[name] = lab.from_linear(colour)
    return wanted


def _why_missing(template: Colouring | None, region: Region) -> str:
    if not template:
        return "the template shows no skin, against which its parts are told"
    if not template.face and region in _NEED_A_FIT:
        return "no face was found on the template"
    return "the template has none that can be told apart"


def _text(colour: Array) -> str:
    return to_hex(lab.as_linear(colour))


def _recoloured(
    template: Colouring, wanted: dict[Region, Array], hair: Array | None
) -> tuple[Avatar, dict[Region, Array]]:
    """Returns the result, and its colours as an export would measure them. What misses is aimed off once."""
    changes = {
        region: colour
        for region, colour in wanted.items()
        if lab.delta_e(colour, template.colours[region]) > _UNCHANGED
    }
    if not changes:
        return template.paintwork.avatar, template.colours
    layout = lay_out(template)
    suiting = {region: colour for region, colour in _suiting(template, changes, hair).items() if region not in wanted}

    def attempt(aims: dict[Region, Array]) -> tuple[Avatar, dict[Region, Array]]:
        avatar = painted(template.paintwork, Mixer(layout, template.colours, suiting | aims))
        result = find_colours(replace(template.paintwork.humanoid, avatar=avatar))
        return avatar, result.colours if result else {}

    def score(reached: dict[Region, Array]) -> tuple[int, float]:
        misses = [float(lab.delta_e(reached[region], wanted[region])) for region in wanted if region in reached]
        return sum(miss <= TOLERANCE for miss in misses), -sum(misses)

    first = attempt(changes)
    corrections = {
        region: lab.from_linear(lab.as_linear(2 * wanted[region] - colour))
        for region, colour in first[1].items()
        if region in wanted and _WORTH_CORRECTING < lab.delta_e(colour, wanted[region]) < _LARGEST_CORRECTION
    }
    if not corrections:
        return first
    return max(first, attempt(changes | corrections), key=lambda result: score(result[1]))


def _suiting(template: Colouring, changes: dict[Region, Array], hair: Array | None) -> dict[Region, Array]:
    """Colours for the template's lips, brows and nails that go with its new skin and hair."""
    colours = template.colours | changes
    skin = colours[Region.SKIN]
    suiting = {}
    if Region.SKIN in changes:
        suiting[Region.LIPS] = lab.from_srgb(lab.as_srgb(skin) * _LIP_TINT + _LIP_LIGHTENING)
        nails = template.marks.get(Region.NAILS)
        if nails and lab.gap(nails.colour, nails.ground) < _VARNISH_GAP:
            suiting[Region.NAILS] = skin + _NAIL_OPACITY * (lab.from_srgb(_NAIL_COLOUR) - skin)
    if Region.BROWS in colours and changes.keys() & {Region.SKIN, Region.HAIR}:
        brows = colours[Region.BROWS]
        if hair is not None:
            brows = lab.from_srgb(_BROW_SHADE * lab.as_srgb(hair + _SKIN_IN_BROWS * (skin - hair)))
        suiting[Region.BROWS] = brows * min(1, _LIGHTEST_BROW * skin[0] / max(brows[0], 1))
    return {region: colour for region, colour in suiting.items() if region in template.colours}
