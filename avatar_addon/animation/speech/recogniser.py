"""Hear letters in a recording with wav2vec 2.0 (Baevski, Zhou, Mohamed and Auli, 2020).

Its layers are run here in NumPy, since PyTorch would add gigabytes to the extra for these few lines.
"""

import json
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.steps import Progress, unwatched
from ...geometry.arrays import Array
from .models import model_file

RATE = 16_000
_REPOSITORY = "facebook/wav2vec2-base-960h"
_STRIDES, _HEADS, _LAYERS, _GROUPS = (5, 2, 2, 2, 2, 2, 2), 12, 12, 16
_FRAME, _WINDOW, _OVERLAP = 320, 600, 50  # samples; and frames heard at once, which keeps the time linear


def fetch(progress: Progress) -> tuple[Path, Path]:
    return model_file(_REPOSITORY, "vocab.json", unwatched), model_file(_REPOSITORY, "model.safetensors", progress)


def letters_in(samples: Array, model: tuple[Path, Path], progress: Progress) -> tuple[str, Array]:
    """In lower case with spaces, and the second at which each is heard."""
    from safetensors.numpy import load_file

    vocabulary, network = (
        {number: sign for sign, number in json.loads(model[0].read_bytes()).items()},
        _Network(load_file(model[1])),
    )
    frames, best = len(samples) // _FRAME + 1, []
    padded = np.pad(samples.astype(np.float32), (0, 2 * _FRAME))
    for first in range(0, frames, _WINDOW):
        progress(first / frames)
        start = max(0, first - _OVERLAP)
        scores = network(padded[start * _FRAME : (first + _WINDOW + _OVERLAP) * _FRAME])
        best += scores[first - start :][:_WINDOW].argmax(axis=1).tolist()
    rows = [row for row in np.flatnonzero(np.diff(best, prepend=-1)) if len(vocabulary[best[row]]) == 1]
    return "".join(vocabulary[best[row]] for row in rows).replace("|", " ").lower(), np.array(rows) * _FRAME / RATE


class _Network:
    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = {name.removeprefix("wav2vec2."): value for name, value in weights.items()}

    def __call__(self, samples: Array) -> Array:
        """(frames, letters)"""
        x = ((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)).astype(np.float32)[:, None]
        for layer, stride in enumerate(_STRIDES):
            x = _convolved(x, self.weights[f"feature_extractor.conv_layers.{layer}.conv.weight"], stride)
            x = _gelu(x if layer else self._normed(x, "feature_extractor.conv_layers.0.layer_norm", axis=0))
        x = self._linear(self._normed(x, "feature_projection.layer_norm"), "feature_projection.projection")
        x = self._normed(x + self._places(x), "encoder.layer_norm")
        for name in (f"encoder.layers.{layer}." for layer in range(_LAYERS)):
            x = self._normed(x + self._attended(x, name + "attention."), name + "layer_norm")
            inner = _gelu(self._linear(x, name + "feed_forward.intermediate_dense"))
            x = self._normed(x + self._linear(inner, name + "feed_forward.output_dense"), name + "final_layer_norm")
        return self._linear(x, "lm_head")

    def _linear(self, x: Array, name: str) -> Array:
        return x @ self.weights[name + ".weight"].T + self.weights[name + ".bias"]

    def _normed(self, x: Array, name: str, axis: int = 1) -> Array:
        x = (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + np.float32(1e-5))
        return x * self.weights[name + ".weight"] + self.weights[name + ".bias"]

    def _places(self, x: Array) -> Array:
        sizes, ways, bias = (
            self.weights[f"encoder.pos_conv_embed.conv.{part}"] for part in ("weight_g", "weight_v", "bias")
        )
        kernels, half = sizes * ways / np.sqrt((ways**2).sum(axis=(0, 1))), ways.shape[2] // 2
        groups = zip(
            np.split(np.pad(x, ((half, half - 1), (0, 0))), _GROUPS, axis=1), np.split(kernels, _GROUPS), strict=True
        )
        return _gelu(np.hstack([_convolved(*group, 1) for group in groups]) + bias)

    def _attended(self, x: Array, name: str) -> Array:
        queries, keys, values = (
            self._linear(x, f"{name}{part}_proj").reshape(len(x), _HEADS, -1).swapaxes(0, 1).copy() for part in "qkv"
        )
        scores = queries @ keys.swapaxes(1, 2) / np.float32(np.sqrt(keys.shape[2]))
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        return self._linear(
            (shares @ values / shares.sum(axis=2, keepdims=True)).swapaxes(0, 1).reshape(x.shape), name + "out_proj"
        )


def _convolved(x: Array, kernels: Array, stride: int) -> Array:
    windows = sliding_window_view(x, kernels.shape[2], axis=0)[::stride]
    return np.ascontiguousarray(windows.reshape(len(windows), -1)) @ kernels.reshape(len(kernels), -1).T


def _gelu(x: Array) -> Array:
    return np.float32(0.5) * x * (1 + np.tanh(np.float32(0.7978846) * (x + np.float32(0.044715) * x * x * x)))
