"""Find about the lowest quality setting with which an encoder reaches a PSNR, in few tries.

Each try narrows a bracket. The next setting comes from a rough model of how the encoder's PSNR follows its quality.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...model.material import Image
from ...model.pictures import LOSSLESS

SIZE_FACTOR_A_DB = 1.12
"""About how a file grows for each decibel."""
_NEGLIGIBLE_BYTES_A_DB = 600
"""For each decibel of slack. A smaller saving is not worth another try."""
_TEXELS_OF_USUAL_TRY = 1 << 20
"""A try of more takes longer, and must save more."""
_MOST_EXCESS_DB = 12
_AVIF_QUALITY_OFFSET = 12
_AVIF_FACTOR_A_DB = 1.08
"""On AVIF's quality plus the offset."""
_OTHER_FACTOR_A_DB = 1.2
"""On how far WebP's and JPEG's quality is below the highest."""
_BRACKET_PARTS = 6
"""Once both ends of the bracket have been tried, the next try keeps one such part away from each."""
_NONE_FAILED = -1
_MOST_ESTIMATES = 3


@dataclass(frozen=True)
class Encoding:
    image: Image
    db: float
    quality: int = LOSSLESS


def estimated_quality(encode: Callable[[int], Encoding], quality: int, goal_db: float, slack_db: float) -> Encoding:
    """The first try within `slack_db` either side of the goal, with the quality that would about meet it."""
    tries = []
    for _ in range(_MOST_ESTIMATES):
        tried = encode(quality)
        tries.append(tried)
        by_db = sorted(tries, key=lambda each: each.db)
        if by_db[0].db < goal_db < by_db[-1].db:
            guess = round(float(np.interp(goal_db, [each.db for each in by_db], [each.quality for each in by_db])))
        else:
            guess = int(np.clip(_guess_quality(tried, quality, goal_db, 0), 0, LOSSLESS - 1))
        if abs(tried.db - goal_db) < slack_db or guess == quality:
            break
        quality = guess
    return replace(tried, quality=guess)


def lowest_quality(
    encode: Callable[[int], Encoding], quality: int, goal_db: float, slack_db: float, short_db: float = 0
) -> Encoding:
    """Begin at `quality`, and end within about `slack_db` above the goal, or `short_db` below it.

    If none reaches it, give the highest.
    """
    failing = _NONE_FAILED
    passing = LOSSLESS
    best = None
    while True:
        tried = encode(quality)
        if tried.db >= goal_db - short_db:
            passing = quality
            best = tried
        else:
            failing = quality
        if best and (passing - failing <= 2 or _is_near(best, goal_db, slack_db)):
            return best
        if passing - failing <= 1:
            return tried
        guess = _guess_quality(tried, quality, goal_db, slack_db)
        has_both_ends = failing > _NONE_FAILED and passing < LOSSLESS
        margin = (passing - failing) // _BRACKET_PARTS if has_both_ends else 0
        quality = int(np.clip(guess, failing + 1 + margin, passing - 1 - margin))


def _is_near(encoding: Encoding, goal_db: float, slack_db: float) -> bool:
    """Or so small that coming nearer would save next to nothing."""
    saving = len(encoding.image.data) * (1 - SIZE_FACTOR_A_DB ** (goal_db - encoding.db))
    effort = max(1, encoding.image.texel_count / _TEXELS_OF_USUAL_TRY)
    return encoding.db < goal_db + slack_db or saving < _NEGLIGIBLE_BYTES_A_DB * slack_db * effort


def _guess_quality(tried: Encoding, quality: int, goal_db: float, slack_db: float) -> int:
    """It aims a little above the goal, since a try that falls short cannot be used."""
    excess_db = float(np.clip(tried.db - goal_db - slack_db / 3, -_MOST_EXCESS_DB, _MOST_EXCESS_DB))
    if tried.image.mime == "image/avif":
        return round((quality + _AVIF_QUALITY_OFFSET) / _AVIF_FACTOR_A_DB**excess_db - _AVIF_QUALITY_OFFSET)
    return round(LOSSLESS - (LOSSLESS - quality) * _OTHER_FACTOR_A_DB**excess_db)
