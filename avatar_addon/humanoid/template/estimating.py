"""Least squares with a Gaussian prior, which also tells how much of each parameter the data decide.

That share is the diagonal of the resolution matrix of inverse problems. At 1 an estimate follows the truth in full,
and at 0 it is only the prior's guess.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array


@dataclass(frozen=True)
class Estimate:
    values: dict[str, float]
    """All that shape the fitted person. Sliders may lie beyond their ends."""
    resolutions: dict[str, float]
    """From 0 to 1, for those that it set out to measure."""


def gauss_newton_step(
    slopes: Array, gaps: Array, weights: Array, offsets: Array, spreads: Array
) -> tuple[Array, Array]:
    """The (K,) step that closes (N,) gaps, and the (K,) resolutions.

    `slopes` are (N, K), and `weights` the gaps' (N,) inverse variances. The parameters now lie (K,) `offsets` from
    their usual values, about which they have (K,) standard deviations `spreads`.
    """
    scaled = slopes * spreads
    weighted = scaled.T * weights
    covariance = np.linalg.inv(weighted @ scaled + np.eye(len(spreads)))
    step = spreads * (covariance @ (weighted @ gaps - offsets / spreads))
    return step, 1 - np.diag(covariance)


def cauchy_weights(gaps: Array, half_weight_gaps: Array | float) -> Array:
    """(N,) from 1 down to 0 as (N,) gaps grow, so that outliers hardly pull on a fit."""
    return 1 / (1 + (gaps / half_weight_gaps) ** 2)
