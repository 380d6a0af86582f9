import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avatar_addon.codec.streams.entropy import Decoder, Encoder, Flags, Integers
from avatar_addon.core.errors import DamagedFileError

SYMBOLS = st.lists(
    st.one_of(
        st.tuples(st.just("flag"), st.integers(0, 3), st.integers(0, 1)),
        st.tuples(st.just("raw"), st.just(20), st.integers(0, 2**20 - 1)),
        st.tuples(st.just("integer"), st.integers(0, 2**26), st.integers(-(2**34), 2**34)),
    ),
    max_size=200,
)


def code(coder, symbols):
    flags, integers = Flags(), Integers()
    ways = {
        "flag": lambda context, value: coder.flag(flags[context], value),
        "raw": coder.raw,
        "integer": lambda expected, value: coder.integer(integers, 0, expected, value),
    }
    return [ways[kind](context, value * coder.encoding) for kind, context, value in symbols], coder.finish()


@given(SYMBOLS)
def test_any_symbols_come_back(symbols):
    assert code(Decoder(code(Encoder(), symbols)[1]), symbols)[0] == [value for _, _, value in symbols]


@given(SYMBOLS)
def test_trailing_bytes_are_refused(symbols):
    with pytest.raises(DamagedFileError):
        code(Decoder(code(Encoder(), symbols)[1] + bytes(2)), symbols)


@pytest.mark.parametrize("spread", [0.3, 3, 300])
def test_it_comes_close_to_the_entropy(spread):
    values = np.random.default_rng(0).laplace(0, spread, 20_000).round().astype(int)
    data = code(Encoder(), [("integer", int(16 * spread), value) for value in values.tolist()])[1]
    shares = np.unique(values, return_counts=True)[1] / len(values)
    assert 8 * len(data) < 1.03 * len(values) * -(shares @ np.log2(shares))
