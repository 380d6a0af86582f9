"""Components as JSON, for the avatar file and for a .blend. docs/format.md specifies it.

The names of the kinds and of their fields are saved in people's files. A new field needs a default.
"""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from cattrs import BaseValidationError, Converter

from ...core.errors import DamagedFileError
from .acting import Acting
from .component import Component
from .constraints import Constraints
from .conventions import Conventions
from .expressions import Expressions
from .first_keys import FirstKeys
from .first_person import FirstPerson
from .gaze import Gaze
from .inheritance import Inheritance
from .root_unit import RootUnit
from .springs import Springs
from .stance import Stance
from .unity_settings import UnitySettings
from .vrm_origin import VrmOrigin

KINDS: Mapping[str, type[Component]] = {
    "expressions": Expressions,
    "gaze": Gaze,
    "first_person": FirstPerson,
    "springs": Springs,
    "constraints": Constraints,
    "vrm_origin": VrmOrigin,
    "acting": Acting,
    "root_unit": RootUnit,
    "conventions": Conventions,
    "inheritance": Inheritance,
    "stance": Stance,
    "first_keys": FirstKeys,
    "unity_settings": UnitySettings,
}
_LARGEST_NUMBER = 1e15
_SIGNIFICANT_DIGITS = 7
_MOST_DECIMALS = 9
_Record = TypeVar("_Record")


def _finite(value: Any, _type: Any) -> float:
    number = float(value)
    if not abs(number) < _LARGEST_NUMBER:  # written so that NaN fails too
        raise ValueError(value)
    return number


def _rounded(value: float) -> float:
    """To about single precision. Adding zero turns -0.0 into 0.0."""
    return round(float(f"{value:.{_SIGNIFICANT_DIGITS}g}"), _MOST_DECIMALS) + 0.0


_converter = Converter()
_converter.register_unstructure_hook(float, _rounded)
_converter.register_structure_hook(float, _finite)


def texts_of(components: tuple[Component, ...]) -> dict[str, str]:
    """By the name of their kind; of those that are stored this way."""
    by_kind = {type(each): each for each in components}
    return {name: to_text(by_kind[kind]) for name, kind in KINDS.items() if kind in by_kind}


def from_texts(texts: Mapping[str, str]) -> list[Component]:
    """Kinds that are unknown are passed over."""
    return [from_text(text, KINDS[name], name) for name, text in texts.items() if name in KINDS]


def to_text(record: object) -> str:
    return json.dumps(_converter.unstructure(record), separators=(",", ":"))


def from_text(text: str, kind: type[_Record], name: str) -> _Record:
    try:
        return _converter.structure(json.loads(text), kind)
    except (BaseValidationError, ValueError, TypeError, RecursionError) as error:
        raise DamagedFileError(f'its component "{name}" is impossible') from error
