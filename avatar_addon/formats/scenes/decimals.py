"""Decimal numbers as integers, and back to text."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from ...codec.ordered import LARGEST
from ...core.errors import require
from ...geometry.arrays import Array, spread

_MOST_DIGITS = 9
_FORM = re.compile(r"%\.\d{1,2}[fgeGE]")


@dataclass(frozen=True)
class Notation:
    form: str
    """As C's printf takes it."""
    steps: tuple[float, ...] = ()
    """For each column, or one for all. With none, the integers count the numbers that have so many digits."""
    digits: int = 0
    lowest: int = 0
    """The exponent at which that count begins."""
    exponent_digits: int = 2

    def integers(self, values: Array) -> Array:
        if self.steps:
            return (values / self.steps).round().astype(np.int64)
        sizes = np.where(values == 0, 10.0**self.lowest, np.abs(values))
        exponents, unit = np.floor(np.log10(sizes)).astype(np.int64), 10 ** (self.digits - 1)
        counted = (
            (exponents - self.lowest) * 9 * unit + (sizes / 10.0**exponents * unit).round().astype(np.int64) - unit + 1
        )
        return np.sign(values).astype(np.int64) * counted

    def values(self, integers: Array) -> Array:
        if self.steps:
            return integers * np.array(self.steps)
        require(0 < self.digits <= _MOST_DIGITS and abs(self.lowest) < 310, "an array has an impossible notation")
        exponents, rest = np.divmod(np.abs(integers) - 1, 9 * (unit := 10 ** (self.digits - 1)))
        return np.sign(integers) * (1 + rest / unit) * 10.0 ** (exponents + self.lowest).clip(-300, 300)

    def tokens(self, values: Array) -> list[bytes]:
        require(_FORM.fullmatch(self.form), "an array has an impossible notation")
        text = (self.form.encode() + b" ") * values.size % tuple(values.ravel().tolist())
        if self.exponent_digits != 2:
            text = re.sub(
                rb"(?<=[eE][-+])\d+", lambda digits: b"%0*d" % (min(3, self.exponent_digits), int(digits[0])), text
            )
        return text.split()


def rounded(steps: Array) -> Notation:
    """With steps of two digits that are at most these, so that the numbers stay short."""
    exponents = np.floor(np.log10(steps)).astype(int) - 1
    return Notation(
        "%.13g",
        tuple(float(Decimal(int(step / 10.0**e)).scaleb(e)) for step, e in zip(steps, exponents.tolist(), strict=True)),
    )


def exact(tokens: list[bytes], rows: Array) -> tuple[Notation, Array, dict[int, str]] | None:
    """The notation that writes most of them again letter for letter, their integers, and the others by their place."""
    places = spread(len(tokens), 300)
    sample, values, sizes = [tokens[place] for place in places], rows.ravel()[places], np.abs(rows[rows != 0])
    if not ((sizes > 1e-200) & (sizes < 1e200)).all():
        return None
    decimals = max(
        min(20, len(token.partition(b".")[2])) for token in [b"", *(t for t in sample if b"e" not in t.lower())]
    )
    digits = max(1, *(len(re.sub(rb"[eE].*|\D", b"", token).lstrip(b"0")) for token in sample))
    exponents = Counter(
        (found[1].decode(), min(3, len(found[2]))) for t in sample if (found := re.search(rb"([eE])[-+](\d+)", t))
    )
    letter, width = max(exponents, key=exponents.__getitem__, default=("e", 2))
    general, lowest = "gG"[letter == "E"], int(np.floor(np.log10(sizes.min(initial=1))))
    options = [
        Notation(form, (float(f"1e-{count}"),), exponent_digits=width)
        for count in sorted({decimals, min(decimals, 6)})
        for form in (f"%.{count}f", f"%.13{general}")
        if sizes.max(initial=0) * 10.0**count < LARGEST
    ]
    if digits <= _MOST_DIGITS and (np.log10(sizes.max(initial=1)) + 1 - lowest) * 9 * 10 ** (digits - 1) < LARGEST:
        options += [
            Notation(form, (), digits, lowest, width) for form in (f"%.{digits}{general}", f"%.{digits - 1}{letter}")
        ]

    def misses(notation: Notation, own: list[bytes], numbers: Array) -> dict[int, str]:
        written = notation.tokens(notation.values(notation.integers(numbers)))
        return (
            {}
            if written == own
            else {n: a.decode() for n, (a, b) in enumerate(zip(own, written, strict=True)) if a != b}
        )

    def cost(notation: Notation) -> float:
        return 45 * len(misses(notation, sample, values)) / len(sample) + float(
            np.log2(1 + np.abs(notation.integers(values))).mean()
        )

    if not options or len(others := misses(best := min(options, key=cost), tokens, rows)) > 0.35 * len(tokens):
        return None
    return best, best.integers(rows), others
