"""Lengths as people type them into a sidecar, converted to metres.

A length's unit is the one behind its number, or else that of its Unit attribute. Where the height has none, or one
that cannot be meant, its size tells the unit. Other lengths without a unit then follow the height.
"""

import re
from dataclasses import dataclass

from ...core.errors import DamagedFileError
from ..xml_text import Element, local_name

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_UNIT_WORDS = {"metre": "m", "centimetre": "cm", "millimetre": "mm", "inch": "in", "inche": "in", "feet": "ft"}
"""Without a final s."""
_LENGTH = re.compile(
    r"(?P<number>[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]{1,2})?)\s*(?P<unit>m|cm|mm|in|ft)?", re.IGNORECASE
)
_TALLEST_METRES = 10
_TALLEST_CENTIMETRES = 1000
_RETYPED_CENTIMETRES = (50, 400)
"""Beside the Unit="m" that Avaport wrote, a height in this range is taken to have been typed in centimetres."""
_LONGEST_IN_HEIGHTS = 2
"""No other length of a body is more than so many times its height."""
_LONGEST_QUOTED_LENGTH = 40
_LONGEST_QUOTED_UNIT = 20


@dataclass(frozen=True)
class AssumedUnit:
    """For lengths that state none."""

    metres: float = 1.0
    applies_above: float = 0.0
    """A smaller number is in metres already, since only the height may have been retyped."""


def unit_assumed_from(height: Element) -> AssumedUnit:
    """From a BodyHeight that has a text."""
    text = (height.text or "").strip()
    match = _LENGTH.fullmatch(text)
    if not match or _number_in(match) <= 0:
        quote = text[:_LONGEST_QUOTED_LENGTH]
        raise DamagedFileError(f'BodyHeight is "{quote}", where a length such as 1.65 is needed')
    number = _number_in(match)
    unit = (match["unit"] or unit_of(height, "BodyHeight")).lower()
    least_retyped, most_retyped = _RETYPED_CENTIMETRES
    is_too_tall = not unit and number > _TALLEST_METRES
    is_retyped = not match["unit"] and unit == "m" and least_retyped <= number <= most_retyped
    if is_too_tall or is_retyped:
        unit = "mm" if number > _TALLEST_CENTIMETRES else "cm"
    metres = _METRES_PER_UNIT.get(unit, 1.0)
    if unit in {"cm", "mm"}:
        return AssumedUnit(metres, applies_above=_LONGEST_IN_HEIGHTS * number * metres)
    return AssumedUnit(metres)


def in_metres(text: str, attribute_unit: str, assumed: AssumedUnit) -> str:
    """A text that is no length stays as it is."""
    match = _LENGTH.fullmatch(text)
    if not match:
        return text
    number = _number_in(match)
    unit = (match["unit"] or attribute_unit).lower()
    if unit in _METRES_PER_UNIT:
        number *= _METRES_PER_UNIT[unit]
    elif number > assumed.applies_above:
        number *= assumed.metres
    return f"{number:.6g}"


def unit_of(element: Element, name: str) -> str:
    """From its attribute; empty if it has none. `name` is for messages."""
    attributes = {local_name(key).lower(): str(value) for key, value in element.attrib.items()}
    word = attributes.get("unit", "").strip().lower().removesuffix("s").replace("meter", "metre")
    unit = _UNIT_WORDS.get(word, word)
    if unit and unit not in _METRES_PER_UNIT:
        known = ", ".join(_METRES_PER_UNIT)
        raise DamagedFileError(f'the unit of {name} is "{unit[:_LONGEST_QUOTED_UNIT]}", where {known} are known')
    return unit


def _number_in(match: re.Match[str]) -> float:
    return float(match["number"].replace(",", "."))
