"""How often the lips close in time on p, b and m: on made speech, and from its sound alone."""

import os
import tempfile
from pathlib import Path

import numpy as np

from avatar_addon.animation.speech.lips import visemes_of
from avatar_addon.core import steps
from avatar_addon.core.report import Report
from avatar_addon.formats import wav
from avatar_addon.jobs.inputs.speech import speech_for
from avatar_addon.model.avatar import Avatar

TEXT = (
    "My brother bought a map of the mountains. Please remember to bring warm boots, a camera and maybe some apples. "
    "The public market opens before breakfast, and people come from all about. A simple problem became a big mystery."
)


def closures(voice: str, text: str = TEXT, fps: float = 24) -> dict[str, tuple[float, float]]:
    """For each way: the share of those sounds within 50 ms of closed lips, and of closures that belong to one."""
    said, _ = steps.run(speech_for(Avatar(""), text, None, voice, Report()))
    truth = np.array([(phone.start + phone.end) / 2 for phone in said.phones if phone.viseme == "PP"])
    times, ways, found = np.arange(0, said.seconds, 1 / fps), {"made": said}, {}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "said.wav")).write_bytes(wav.encode(said.samples, said.rate))
        for name, words in (("recording and words", text), ("recording alone", "")):
            ways[name], _ = steps.run(speech_for(Avatar(""), words, path, None, Report()))
    for name, speech in ways.items():
        gaps = np.abs(times[visemes_of(speech, times)["PP"] > 0.9, None] - truth)
        found[name] = float(np.mean(gaps.min(axis=0) <= 0.05)), float(np.mean(gaps.min(axis=1) <= 0.1))
    return found


if __name__ == "__main__":
    for voice in ("en_US-ljspeech-medium", "en_US-john-medium"):
        for way, (in_time, rightly) in closures(voice).items():
            print(f"| {voice} | {way} | {in_time:.0%} | {rightly:.0%} |", flush=True)
    os._exit(0)  # Blender's module can hang while Python shuts down
