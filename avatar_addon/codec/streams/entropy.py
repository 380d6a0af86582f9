"""An adaptive binary range coder, and integers on top of it.

`Encoder` and `Decoder` have the same methods. Each takes the value and returns it; the decoder ignores what it
is given. So every stream is one function that runs both ways, and the two directions cannot drift apart.

An integer is coded against its expected size. That picks its binarisation and its starting statistics, so that a
short stream pays almost nothing for learning.
"""

from math import isqrt
from typing import TypeAlias

from ...core.errors import DamagedFileError, require

MOST_EXPECTED = 1 << 24
"""Expected sizes are in sixteenths."""
VALUE_LIMIT = 1 << 36
_TOP = 1 << 24
_MEMORY = 255
_EVEN_BUCKETS = 6
_MODELLED_BUCKETS = 9
_PRIOR_WEIGHT = 10


class Flags(dict[int, list[int]]):
    """For each context: the chance of a 0 in 65536ths, and the divisor of its next update."""

    def __missing__(self, context: int) -> list[int]:
        state = self[context] = [32768, 3]
        return state


class Integers(dict[int, list[list[int]]]):
    """For each context and size level: the states of "is zero" and of "ends in this bucket"."""

    def __missing__(self, key: int) -> list[list[int]]:
        level = key & 63
        typical, width = isqrt(3 << level >> 2), 20 << max(0, (level - 10) >> 1)
        zero = min(61440, max(256, (32 << 16) // (32 + 3 * typical)))
        stop = min(57344, (width << 16) // (width + typical))
        states = self[key] = [[zero, _PRIOR_WEIGHT], *([stop, _PRIOR_WEIGHT] for _ in range(_MODELLED_BUCKETS))]
        return states


class Encoder:
    encoding = True

    def __init__(self) -> None:
        self._low, self._range = 0, 0xFFFFFFFF
        self._digits: list[int] = []

    def flag(self, state: list[int], value: int) -> int:
        chance, count = state
        bound = (self._range >> 16) * chance
        if value:
            self._low += bound
            self._range -= bound
            state[0] = chance - chance // count
        else:
            self._range = bound
            state[0] = chance + (65536 - chance) // count
        if count < _MEMORY:
            state[1] = count + 1
        if self._range < _TOP:
            self._shift()
        return 1 if value else 0

    def raw(self, bits: int, value: int) -> int:
        while bits:
            chunk = min(bits, 8)
            bits -= chunk
            self._range >>= chunk
            self._low += (value >> bits & (1 << chunk) - 1) * self._range
            if self._range < _TOP:
                self._shift()
        return value

    def integer(self, model: Integers, context: int, expected: int, value: int, signed: bool = True) -> int:
        level = (expected * expected).bit_length() if expected < MOST_EXPECTED else 49
        states, flag = model[context << 6 | level], self.flag
        if not flag(states[0], value):
            return 0
        rest, bits, bucket = abs(value) - 1, (level - 10) >> 1 if level > 10 else 0, 1
        while flag(states[min(bucket, _MODELLED_BUCKETS)], rest >> bits):
            rest -= 1 << bits
            bits += bucket >= _EVEN_BUCKETS
            bucket += 1
        if signed:
            self.raw(bits + 1, rest << 1 | (value < 0))
        elif bits:
            self.raw(bits, rest)
        return value

    def _shift(self) -> None:
        while self._range < _TOP:
            self._digits.append(self._low >> 24)  # above 255 when it holds a carry, which `finish` passes on
            self._low = (self._low & 0xFFFFFF) << 8
            self._range <<= 8

    def finish(self) -> bytes:
        digits, carry = [*self._digits, (self._low + _TOP - 1) >> 24], 0
        for place in range(len(digits) - 1, -1, -1):
            carry, digits[place] = divmod(digits[place] + carry, 256)
        return bytes(digits)


class Decoder:
    encoding = False

    def __init__(self, data: bytes) -> None:
        require(data, "a stream is empty")
        self._data = bytes(data) + bytes(3)
        self._code, self._range, self._place = int.from_bytes(self._data[:4], "big"), 0xFFFFFFFF, 4

    def flag(self, state: list[int], _value: int) -> int:
        chance, count = state
        bound = (self._range >> 16) * chance
        if self._code >= bound:
            self._code -= bound
            self._range -= bound
            state[0] = chance - chance // count
            value = 1
        else:
            self._range = bound
            state[0] = chance + (65536 - chance) // count
            value = 0
        if count < _MEMORY:
            state[1] = count + 1
        if self._range < _TOP:
            self._shift()
        return value

    def raw(self, bits: int, _value: int) -> int:
        value = 0
        while bits:
            chunk = min(bits, 8)
            bits -= chunk
            self._range >>= chunk
            digit, self._code = divmod(self._code, self._range)
            value = value << chunk | digit
            if self._range < _TOP:
                self._shift()
            if digit >> chunk:
                raise DamagedFileError("a stream holds an impossible code")
        return value

    def integer(self, model: Integers, context: int, expected: int, _value: int, signed: bool = True) -> int:
        level = (expected * expected).bit_length() if expected < MOST_EXPECTED else 49
        states, flag = model[context << 6 | level], self.flag
        if not flag(states[0], 0):
            return 0
        value, bits, bucket = 1, (level - 10) >> 1 if level > 10 else 0, 1
        while flag(states[min(bucket, _MODELLED_BUCKETS)], 0):
            value += 1 << bits
            bits += bucket >= _EVEN_BUCKETS
            bucket += 1
            if value > VALUE_LIMIT:
                raise DamagedFileError("a stream holds a number that is too large")
        if not signed:
            return value + self.raw(bits, 0)
        rest = self.raw(bits + 1, 0)
        return -value - (rest >> 1) if rest & 1 else value + (rest >> 1)

    def _shift(self) -> None:
        while self._range < _TOP:
            if self._place == len(self._data):
                raise DamagedFileError("a stream ends too soon")
            self._code = self._code << 8 | self._data[self._place]
            self._range <<= 8
            self._place += 1

    def finish(self) -> bytes:
        require(self._place == len(self._data), "a stream has bytes left over")
        return b""


Coder: TypeAlias = Encoder | Decoder


class Series:
    """Integers of one kind, each expected to be about as large as the last few."""

    def __init__(self, coder: Coder, typical: int = 1, *, signed: bool = False) -> None:
        self._coder, self._model, self._expected, self._signed = coder, Integers(), 16 * typical, signed
        self._zero = Flags()
        self._was_zero = 0

    def __call__(self, value: int = 0) -> int:
        self._was_zero = 1 - self._coder.flag(self._zero[self._was_zero], value)
        if self._was_zero:
            return 0
        size = 1 + self._coder.integer(self._model, 0, self._expected, abs(value) - 1, False)
        self._expected = (2 * self._expected + 16 * (size - 1) + 2) // 3
        return -size if self._signed and self._coder.raw(1, int(value < 0)) else size


def below(coder: Coder, count: int, value: int) -> int:
    """One of `count` equally likely values."""
    value = coder.raw(max(0, count - 1).bit_length(), value)
    require(value < count, "a stream points past the end of a list")
    return value
