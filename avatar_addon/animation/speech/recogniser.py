"""Hear letters in a recording with wav2vec 2.0 (Baevski, Zhou, Mohamed and Auli, 2020).

Strided convolutions turn the samples into a frame every 20 ms, and a transformer scores each frame for every letter.
The best of each frame is taken, and repeats and blanks are dropped, which is greedy CTC decoding.

Its layers are run here in NumPy, since PyTorch would add gigabytes to the extra for these few lines. All arrays are
float32; T counts frames, and C channels.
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

# The architecture that this model's weights were trained with.
_STRIDES = (5, 2, 2, 2, 2, 2, 2)
_FRAME_SAMPLES = 320
_LAYERS = 12
_HEADS = 12
_POSITION_GROUPS = 16
_INPUT_EPSILON = 1e-7
_NORM_EPSILON = np.float32(1e-5)

_WINDOW_FRAMES = 600
"""Heard at once. Attention is quadratic, so windows keep the time linear in the recording's length."""
_CONTEXT_FRAMES = 50
"""Heard on each side of a window as well."""
_SQRT_2_OVER_PI = np.float32(0.7978846)
_GELU_CUBIC = np.float32(0.044715)


def fetch(progress: Progress) -> tuple[Path, Path]:
    """The model's vocabulary and its weights."""
    return model_file(_REPOSITORY, "vocab.json", unwatched), model_file(_REPOSITORY, "model.safetensors", progress)


def letters_in(samples: Array, model: tuple[Path, Path], progress: Progress) -> tuple[str, Array]:
    """The N letters in (S,) samples at `RATE`, in lower case with spaces; and (N,) the second of each."""
    from safetensors.numpy import load_file

    vocabulary_file, weights_file = model
    sign_of = {token: sign for sign, token in json.loads(vocabulary_file.read_bytes()).items()}
    tokens = _best_tokens(_Network(load_file(weights_file)), samples, progress)
    changes = np.flatnonzero(np.diff(tokens, prepend=-1))
    # The blank and the other special tokens have longer names, such as "<pad>".
    frames = [frame for frame in changes if len(sign_of[tokens[frame]]) == 1]
    letters = "".join(sign_of[tokens[frame]] for frame in frames)
    return letters.replace("|", " ").lower(), np.array(frames) * _FRAME_SAMPLES / RATE


def _best_tokens(network: "_Network", samples: Array, progress: Progress) -> list[int]:
    """For each frame of (S,) samples."""
    frame_count = len(samples) // _FRAME_SAMPLES + 1
    padded = np.pad(samples.astype(np.float32), (0, 2 * _FRAME_SAMPLES))
    tokens = []
    for first in range(0, frame_count, _WINDOW_FRAMES):
        progress(first / frame_count)
        start = max(0, first - _CONTEXT_FRAMES)
        end = first + _WINDOW_FRAMES + _CONTEXT_FRAMES
        scores = network.scores(padded[start * _FRAME_SAMPLES : end * _FRAME_SAMPLES])
        in_window = scores[first - start :][:_WINDOW_FRAMES]
        tokens += in_window.argmax(axis=1).tolist()
    return tokens


class _Network:
    """A layer's `name` is the prefix of its weights in the model's file."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = {name.removeprefix("wav2vec2."): value for name, value in weights.items()}

    def scores(self, samples: Array) -> Array:
        """(T, tokens) logits, from (S,) samples."""
        features = self._normalised(self._features(samples), "feature_projection.layer_norm")
        hidden = self._linear(features, "feature_projection.projection")
        hidden = self._normalised(hidden + self._position_embedding(hidden), "encoder.layer_norm")
        for layer in range(_LAYERS):
            hidden = self._transformer_layer(hidden, f"encoder.layers.{layer}")
        return self._linear(hidden, "lm_head")

    def _features(self, samples: Array) -> Array:
        """(T, C) from (S,) samples."""
        standardised = (samples - samples.mean()) / np.sqrt(samples.var() + _INPUT_EPSILON)
        features = standardised.astype(np.float32)[:, None]
        for layer, stride in enumerate(_STRIDES):
            name = f"feature_extractor.conv_layers.{layer}"
            features = _convolved(features, self.weights[f"{name}.conv.weight"], stride)
            if layer == 0:  # despite its name, this one normalises each channel over time
                features = self._normalised(features, f"{name}.layer_norm", axis=0)
            features = _gelu(features)
        return features

    def _position_embedding(self, hidden: Array) -> Array:
        """(T, C) a grouped convolution of (T, C) over time. Its kernels are stored as magnitudes and directions."""
        name = "encoder.pos_conv_embed.conv"
        magnitudes = self.weights[f"{name}.weight_g"]
        directions = self.weights[f"{name}.weight_v"]
        kernels = magnitudes * directions / np.sqrt((directions**2).sum(axis=(0, 1)))
        half = kernels.shape[2] // 2
        padded = np.pad(hidden, ((half, half - 1), (0, 0)))
        groups = zip(np.split(padded, _POSITION_GROUPS, axis=1), np.split(kernels, _POSITION_GROUPS), strict=True)
        outputs = [_convolved(channels, group_kernels, stride=1) for channels, group_kernels in groups]
        return _gelu(np.hstack(outputs) + self.weights[f"{name}.bias"])

    def _transformer_layer(self, hidden: Array, name: str) -> Array:
        """(T, C) from (T, C)."""
        hidden = self._normalised(hidden + self._attention(hidden, f"{name}.attention"), f"{name}.layer_norm")
        inner = _gelu(self._linear(hidden, f"{name}.feed_forward.intermediate_dense"))
        output = self._linear(inner, f"{name}.feed_forward.output_dense")
        return self._normalised(hidden + output, f"{name}.final_layer_norm")

    def _attention(self, hidden: Array, name: str) -> Array:
        """(T, C) multi-head self-attention over (T, C)."""

        def by_head(projection: str) -> Array:
            projected = self._linear(hidden, f"{name}.{projection}")
            return projected.reshape(len(hidden), _HEADS, -1).swapaxes(0, 1).copy()

        queries = by_head("q_proj")
        keys = by_head("k_proj")
        values = by_head("v_proj")
        scores = queries @ keys.swapaxes(1, 2) / np.float32(np.sqrt(keys.shape[2]))
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        attended = weights @ values / weights.sum(axis=2, keepdims=True)
        return self._linear(attended.swapaxes(0, 1).reshape(hidden.shape), f"{name}.out_proj")

    def _linear(self, values: Array, name: str) -> Array:
        return values @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _normalised(self, values: Array, name: str, axis: int = 1) -> Array:
        """(T, C) standardised along an axis, and then scaled and shifted for each channel."""
        deviation = np.sqrt(values.var(axis, keepdims=True) + _NORM_EPSILON)
        standardised = (values - values.mean(axis, keepdims=True)) / deviation
        return standardised * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


def _convolved(values: Array, kernels: Array, stride: int) -> Array:
    """(T', K) from (T, C) values and (K, C, width) kernels, with no padding."""
    windows = sliding_window_view(values, kernels.shape[2], axis=0)[::stride]
    return np.ascontiguousarray(windows.reshape(len(windows), -1)) @ kernels.reshape(len(kernels), -1).T


def _gelu(x: Array) -> Array:
    """By its approximation with tanh, since NumPy has no error function."""
    return np.float32(0.5) * x * (1 + np.tanh(_SQRT_2_OVER_PI * (x + _GELU_CUBIC * x * x * x)))
