"""Decimal numbers as integers, and back to text.

A fixed notation counts steps from zero. A floating one counts the numbers that have so many significant digits: with
two digits from the exponent 0, the integers 1, 2, ... 90, 91, 92 stand for 1.0, 1.1, ... 9.9, 10, 11.

To keep an array exactly, the printf format that wrote it is guessed from a sample. The few numbers which that format
does not write again letter for letter are kept as text.
"""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ...codec.ordered import LARGEST
from ...core.errors import require
from ...geometry.arrays import Array, spread

_FORM = re.compile(r"%\.\d{1,2}[fgeGE]")
_EXPONENT = re.compile(rb"(?P<letter>[eE])[-+](?P<digits>\d+)")
_EXPONENT_DIGITS = re.compile(rb"(?<=[eE][-+])\d+")
_NOT_MANTISSA_DIGITS = re.compile(rb"[eE].*|\D")

_MOST_DIGITS = 9
"""With more, a single decade would have more numbers than the coder's `LARGEST`."""
_MOST_DECIMALS = 20
_PRINTF_DECIMALS = 6
"""What printf writes unless it is told otherwise."""
_PRINTF_EXPONENT_DIGITS = 2
_MOST_EXPONENT_DIGITS = 3
_SHORT_FORM_DIGITS = 13
"""Enough for any count of steps below `LARGEST` times a short step, and too few to show the product's rounding."""
_EXPONENT_BOUND = 310
_MOST_EXPONENT = 300
"""These two keep a damaged notation within double precision."""
_LEAST_MAGNITUDE = 1e-200
_MOST_MAGNITUDE = 1e200

_WHOLE_SLACK = 1e-6
"""A quotient that is nearer to an integer is one, but for the rounding of the division."""
_SAMPLE_SIZE = 300
_EXCEPTION_BITS = 45
"""What a number that is kept as text is taken to cost, in choosing among notations."""
_MOST_EXCEPTIONS = 0.35
"""An array with a larger fraction of such numbers is left as text altogether."""


@dataclass(frozen=True)
class Notation:
    """Packed files store these fields in this order."""

    form: str
    """As C's printf takes it."""
    steps: tuple[float, ...] = ()
    """For each column, or one for all. With none, the integers count the numbers that have so many digits."""
    digits: int = 0
    lowest: int = 0
    """The exponent at which that count begins."""
    exponent_digits: int = _PRINTF_EXPONENT_DIGITS

    def integers(self, values: Array) -> Array:
        """The nearest integers for (N, W) values, or for (N,) if all columns are alike."""
        if self.steps:
            return (values / self.steps).round().astype(np.int64)
        magnitudes = np.where(values == 0, 10.0**self.lowest, np.abs(values))
        exponents = np.floor(np.log10(magnitudes)).astype(np.int64)
        least_mantissa = 10 ** (self.digits - 1)
        mantissas = (magnitudes / 10.0**exponents * least_mantissa).round().astype(np.int64)
        in_lower_decades = (exponents - self.lowest) * _per_decade(self.digits)
        ranks = in_lower_decades + mantissas - least_mantissa + 1
        return np.sign(values).astype(np.int64) * ranks

    def values(self, integers: Array) -> Array:
        """The inverse of `integers`, in the same shape."""
        if self.steps:
            return integers * np.array(self.steps)
        is_possible = 0 < self.digits <= _MOST_DIGITS and abs(self.lowest) < _EXPONENT_BOUND
        require(is_possible, "an array has an impossible notation")
        decades, rank_in_decade = np.divmod(np.abs(integers) - 1, _per_decade(self.digits))
        mantissas = 1 + rank_in_decade / 10 ** (self.digits - 1)
        exponents = (decades + self.lowest).clip(-_MOST_EXPONENT, _MOST_EXPONENT)
        return np.sign(integers) * mantissas * 10.0**exponents

    def tokens(self, values: Array) -> list[bytes]:
        """The text of each value, row by row."""
        require(_FORM.fullmatch(self.form), "an array has an impossible notation")
        template = (self.form.encode() + b" ") * values.size
        text = template % tuple(values.ravel().tolist())
        if self.exponent_digits != _PRINTF_EXPONENT_DIGITS:
            text = _EXPONENT_DIGITS.sub(self._padded_exponent, text)
        return text.split()

    def _padded_exponent(self, digits: re.Match[bytes]) -> bytes:
        return b"%0*d" % (min(_MOST_EXPONENT_DIGITS, self.exponent_digits), int(digits[0]))


class Quantised(NamedTuple):
    notation: Notation
    integers: Array
    """(N, W)"""
    exceptions: dict[int, str]
    """The numbers that are written otherwise, by their place among all."""


def _per_decade(digits: int) -> int:
    """How many numbers with so many significant digits lie between two powers of ten."""
    return 9 * 10 ** (digits - 1)


def rounded(rows: Array, steps: Array) -> Quantised:
    """Quantise (N, W) values. The (W,) steps are rounded down to two digits, so that the numbers stay short."""
    exponents = np.floor(np.log10(steps)).astype(int) - 1
    short_steps = []
    for column, step, exponent in zip(rows.T, steps, exponents.tolist(), strict=True):
        two_digits = int(step / 10.0**exponent)
        short_step = float(Decimal(two_digits).scaleb(exponent))
        # A column that was written with few decimals loses nothing at their step, which is larger.
        written_step = float(Decimal(1).scaleb(exponent + 2))
        counts = column / written_step
        is_coarse = column.any() and np.abs(counts - counts.round()).max() < _WHOLE_SLACK
        short_steps.append(written_step if is_coarse else short_step)
    notation = Notation(f"%.{_SHORT_FORM_DIGITS}g", tuple(short_steps))
    return Quantised(notation, notation.integers(rows), {})


def exact(tokens: list[bytes], rows: Array) -> Quantised | None:
    """Quantise the (N, W) values of these tokens so that their text can be written again. None if no notation fits."""
    magnitudes = np.abs(rows[rows != 0])
    if not ((magnitudes > _LEAST_MAGNITUDE) & (magnitudes < _MOST_MAGNITUDE)).all():
        return None
    places = spread(len(tokens), _SAMPLE_SIZE)
    sample = [tokens[place] for place in places]
    sample_values = rows.ravel()[places]
    candidates = _candidates(sample, magnitudes)
    if not candidates:
        return None
    best = min(candidates, key=lambda notation: _bits_per_number(notation, sample, sample_values))
    exceptions = _exceptions(best, tokens, rows)
    if len(exceptions) > _MOST_EXCEPTIONS * len(tokens):
        return None
    return Quantised(best, best.integers(rows), exceptions)


def _candidates(sample: list[bytes], magnitudes: Array) -> list[Notation]:
    """The notations that may have written the sample, and can count up to all the (M,) magnitudes that are not zero."""
    letter, exponent_digits = _exponent_style(sample)
    general = "G" if letter == "E" else "g"
    candidates = []

    most_decimals = _most_decimals(sample)
    for decimals in sorted({most_decimals, min(most_decimals, _PRINTF_DECIMALS)}):
        if magnitudes.max(initial=0) * 10.0**decimals < LARGEST:
            step = float(f"1e-{decimals}")
            for form in (f"%.{decimals}f", f"%.{_SHORT_FORM_DIGITS}{general}"):
                candidates.append(Notation(form, (step,), exponent_digits=exponent_digits))

    digits = max(1, *map(_significant_digits, sample))
    lowest = int(np.floor(np.log10(magnitudes.min(initial=1))))
    decades = np.log10(magnitudes.max(initial=1)) + 1 - lowest
    if digits <= _MOST_DIGITS and decades * _per_decade(digits) < LARGEST:
        for form in (f"%.{digits}{general}", f"%.{digits - 1}{letter}"):
            candidates.append(Notation(form, (), digits, lowest, exponent_digits))
    return candidates


def _exponent_style(sample: list[bytes]) -> tuple[str, int]:
    """The letter and the count of digits that most of its exponents have."""
    styles: Counter[tuple[str, int]] = Counter()
    for token in sample:
        exponent = _EXPONENT.search(token)
        if exponent:
            styles[exponent["letter"].decode(), min(_MOST_EXPONENT_DIGITS, len(exponent["digits"]))] += 1
    return max(styles, key=lambda style: styles[style], default=("e", _PRINTF_EXPONENT_DIGITS))


def _most_decimals(sample: list[bytes]) -> int:
    """Among the tokens that have no exponent."""
    fractions = [token.partition(b".")[2] for token in sample if b"e" not in token.lower()]
    return min(_MOST_DECIMALS, max(map(len, fractions), default=0))


def _significant_digits(token: bytes) -> int:
    return len(_NOT_MANTISSA_DIGITS.sub(b"", token).lstrip(b"0"))


def _exceptions(notation: Notation, tokens: list[bytes], values: Array) -> dict[int, str]:
    """The tokens that the notation does not write again from their values, by their place."""
    written = notation.tokens(notation.values(notation.integers(values)))
    if written == tokens:
        return {}
    pairs = enumerate(zip(tokens, written, strict=True))
    return {place: token.decode() for place, (token, again) in pairs if token != again}


def _bits_per_number(notation: Notation, tokens: list[bytes], values: Array) -> float:
    """An estimate, for tokens and their (N,) values."""
    for_exceptions = _EXCEPTION_BITS * len(_exceptions(notation, tokens, values)) / len(tokens)
    for_integers = float(np.log2(1 + np.abs(notation.integers(values))).mean())
    return for_exceptions + for_integers
