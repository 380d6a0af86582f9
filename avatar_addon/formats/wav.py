"""Sound as a WAV file."""

import struct
import wave
from io import BytesIO

import numpy as np

from ..geometry.arrays import Array

_CHUNK_HEADER = struct.Struct("<4sI")
"""Its name, and the length of its body."""
_SAMPLE_TYPE = np.dtype("<i2")
_FULL_SCALE = 32767


def encode(samples: Array, rate: int) -> bytes:
    """From (N,) or (N, channels) samples between -1 and 1, `rate` in a second. It names Avaport as its software."""
    buffer = BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(samples.shape[1] if samples.ndim > 1 else 1)
        file.setsampwidth(_SAMPLE_TYPE.itemsize)
        file.setframerate(rate)
        file.writeframes((samples.clip(-1, 1) * _FULL_SCALE).astype(_SAMPLE_TYPE).tobytes())
    sound = buffer.getvalue()[_CHUNK_HEADER.size :]
    software = _chunk(b"LIST", b"INFO" + _chunk(b"ISFT", b"Avaport\0"))
    return _chunk(b"RIFF", sound + software)


def _chunk(name: bytes, body: bytes) -> bytes:
    return _CHUNK_HEADER.pack(name, len(body)) + body
