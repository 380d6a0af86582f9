"""Recordings, through Blender's sound library."""

import tempfile
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np

from ..core import files, paths
from ..core.errors import AvaportError
from ..formats import wav
from ..geometry.arrays import Array
from . import compat

_LONGEST_SECONDS = 600
_SHORTEST_SECONDS = 0.05
"""A recording that is no longer counts as empty."""
_RESAMPLING_QUALITY = 1


def require_sound() -> None:
    if not bpy.app.build_options.audaspace:
        raise AvaportError("This Blender was built without sound; use Blender itself, or bpy 4.5 or newer.")


def samples_of(path: Path, rate: int) -> Array:
    """(N,) samples of one channel, at `rate` in hertz."""
    files.check_readable(path)
    require_sound()
    aud = import_module("aud")  # its stubs describe another interface

    try:
        sound = aud.Sound(str(paths.whole(path)))
        sound = sound.limit(0, _LONGEST_SECONDS + 1)  # the extra second shows whether it is too long
        sound = sound.rechannel(1).resample(rate, _RESAMPLING_QUALITY)
        samples = np.nan_to_num(np.array(sound.data()).ravel())
    except aud.error as error:
        raise AvaportError(f'"{path}" is no sound that Blender reads; give a WAV, Ogg, FLAC or MP3 file.') from error
    if not _SHORTEST_SECONDS < len(samples) / rate <= _LONGEST_SECONDS:
        raise AvaportError(f'"{path}" is empty, or longer than {_LONGEST_SECONDS} s; give another, or split it.')
    return samples


def without_tags(path: Path, copy: Path) -> Path:
    """The same sound as a WAV file at `copy`, which tells nothing of its artist."""
    require_sound()
    aud = import_module("aud")
    sound = aud.Sound(str(paths.whole(path))).limit(0, _LONGEST_SECONDS)
    samples = np.array(sound.data())
    rate, _channels = sound.specs
    copy.write_bytes(wav.encode(samples, round(rate)))
    return copy


def add_to_scene(data: bytes, name: str) -> None:
    """A WAV that is packed into the open file, and plays from frame 0."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        path.write_bytes(data)
        strips = compat.strips(bpy.context.scene)
        free_channel = 1 + max((strip.channel for strip in strips), default=0)
        sound = strips.new_sound(name, str(path), free_channel, 0).sound
        sound.pack()
        sound.filepath = "//speech.wav"
