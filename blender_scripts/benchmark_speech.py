"""How often the lips close in time on p, b and m: on made speech, and on recordings of people.

With no argument it measures the made voices. With the folder of NLTK's sample of TIMIT, it measures its speakers.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from avatar_addon.animation.speech import hearing, recogniser
from avatar_addon.animation.speech.lips import visemes_of
from avatar_addon.animation.speech.utterance import Utterance
from avatar_addon.core import steps
from avatar_addon.core.report import Report
from avatar_addon.formats import wav
from avatar_addon.geometry.arrays import Array
from avatar_addon.jobs.inputs.speech import speech_for
from avatar_addon.jobs.pipeline.blender_access import need_blender
from avatar_addon.model.avatar import Avatar

TEXT = (
    "My brother bought a map of the mountains. Please remember to bring warm boots, a camera and maybe some apples. "
    "The public market opens before breakfast, and people come from all about. A simple problem became a big mystery."
)
FPS = 24
CLOSED = 0.9
"""The weight of the viseme PP above which the lips count as closed."""
IN_TIME_SECONDS = 0.05
RIGHTLY_SECONDS = 0.1

TIMIT_RATE = 16_000
TIMIT_SENTENCES = "*/sx[12]*.wav"
"""Two to four for each speaker. The lips' timing was set on the "si" sentences, so those are not measured."""
TIMIT_CLOSURES = ("pcl", "bcl", "m", "em")
TIMIT_RELEASES = ("p", "b")
UNMARKED_CLOSURE_SECONDS = 0.03
"""TIMIT marks no closure after a silence. Its middle is taken to be so long before the release."""


def hits(speech: Utterance, truth: Array) -> tuple[Array, Array]:
    """Whether the lips close in time at each of the (N,) true seconds; and whether each closed frame is near one."""
    times = np.arange(0, speech.seconds, 1 / FPS)
    closed = times[visemes_of(speech, times).get("PP", np.zeros(len(times))) > CLOSED]
    gaps = np.abs(closed[:, None] - truth)
    return gaps.min(axis=0, initial=np.inf) <= IN_TIME_SECONDS, gaps.min(axis=1, initial=np.inf) <= RIGHTLY_SECONDS


def closures(voice: str, text: str = TEXT) -> dict[str, tuple[float, float]]:
    """For each way of timing a made voice: the shares of both kinds of `hits`."""
    said, _ = steps.run(speech_for(Avatar(""), text, None, voice, Report()))
    truth = np.array([(phone.start + phone.end) / 2 for phone in said.phones if phone.viseme == "PP"])
    ways = {"made": said}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "said.wav")
        path.write_bytes(wav.encode(said.samples, said.rate))
        for name, words in (("recording and words", text), ("recording alone", "")):
            ways[name], _ = steps.run(speech_for(Avatar(""), words, path, None, Report()))
    found = {name: hits(speech, truth) for name, speech in ways.items()}
    return {name: (float(in_time.mean()), float(rightly.mean())) for name, (in_time, rightly) in found.items()}


def timit_closures(labels: Path) -> Array:
    """(N,) the seconds at which the lips are in the middle of a closure, from a .phn file."""
    middles = []
    previous = ""
    for line in labels.read_text().splitlines():
        start, end, phone = line.split()
        if phone in TIMIT_CLOSURES:
            middles.append((int(start) + int(end)) / 2 / TIMIT_RATE)
        elif phone in TIMIT_RELEASES and previous not in TIMIT_CLOSURES:
            middles.append(int(start) / TIMIT_RATE - UNMARKED_CLOSURE_SECONDS)
        previous = phone
    return np.array(middles)


def closures_of_people(folder: Path) -> dict[str, tuple[Array, Array]]:
    """For each way: the `hits` of all sentences. The recogniser listens to each once, for both ways."""
    need_blender()
    from avatar_addon.blender.sound import samples_of

    model = recogniser.fetch(steps.unwatched)
    found = defaultdict(list)
    for path in sorted(folder.glob(TIMIT_SENTENCES)):
        recording = Utterance(samples_of(path, recogniser.RATE), recogniser.RATE)
        letters, times = recogniser.letters_in(recording.samples, model, steps.unwatched)
        _start, _end, *words = path.with_suffix(".txt").read_text().split()
        for way, given in (("recording and words", words), ("recording alone", [])):
            speech, _ = hearing.heard(recording, letters, times, given)
            found[way].append(hits(speech, timit_closures(path.with_suffix(".phn"))))
    return {
        way: (np.concatenate([in_time for in_time, _ in rows]), np.concatenate([rightly for _, rightly in rows]))
        for way, rows in found.items()
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        for way, (in_time, rightly) in closures_of_people(Path(sys.argv[1])).items():
            print(f"| TIMIT, {len(in_time)} sounds | {way} | {in_time.mean():.0%} | {rightly.mean():.0%} |", flush=True)
    else:
        for voice in ("en_US-ljspeech-medium", "en_US-john-medium"):
            for way, (in_time_share, rightly_share) in closures(voice).items():
                print(f"| {voice} | {way} | {in_time_share:.0%} | {rightly_share:.0%} |", flush=True)
    os._exit(0)  # Blender's module can hang while Python shuts down
