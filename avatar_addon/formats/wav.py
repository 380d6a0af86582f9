"""Sound as a WAV file."""

import struct
import wave
from io import BytesIO

from ..geometry.arrays import Array

_SIGNATURE = b"LIST" + struct.pack("<I", 20) + b"INFOISFT" + struct.pack("<I", 8) + b"Avaport\0"


def encode(samples: Array, rate: int) -> bytes:
    """(N,) or (N, channels), in 16 bits. It names Avaport as its software."""
    with wave.open(data := BytesIO(), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim > 1 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    body = data.getvalue()[8:] + _SIGNATURE
    return b"RIFF" + struct.pack("<I", len(body)) + body
