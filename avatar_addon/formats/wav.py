"""Sound as a WAV file."""

import wave
from io import BytesIO

from ..geometry.arrays import Array


def encode(samples: Array, rate: int) -> bytes:
    """One channel of 16 bits."""
    with wave.open(data := BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return data.getvalue()
