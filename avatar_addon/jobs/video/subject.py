"""What previews, sprites and messages share: which clip to show, and which way the avatar faces."""

import numpy as np

from ...animation.gestures import puppet
from ...animation.gestures.score import gesture_called
from ...core.errors import SettingsError
from ...core.report import listed
from ...humanoid.completing import completed
from ...humanoid.labels import clip_labels, clips_called
from ...humanoid.recognition.recognise import recognise
from ...model.avatar import Avatar
from ...model.clip import Clip


def first_clip_of(avatar: Avatar, *wanted: str) -> Clip | None:
    """By the first of these names or shared labels that it has."""
    labels = clip_labels(avatar)
    name = next((name for word in wanted for name in clips_called(word, labels)), None)
    return next((clip for clip in avatar.clips if clip.name == name), None)


def clip_called(avatar: Avatar, wanted: str) -> Clip:
    if clip := first_clip_of(avatar, wanted, wanted.strip()):
        return clip
    terms = dict.fromkeys(label.term for label in clip_labels(avatar) if label.term != "Clip")
    known = listed((clip.name for clip in avatar.clips), 12) or "none"
    labelled = f", under the labels {', '.join(terms)}" if terms else ""
    raise SettingsError(f'"{avatar.name}" has no clip named or labelled "{wanted}"; it has {known}{labelled}.')


def rest_pose(avatar: Avatar) -> Clip:
    return Clip.still("Rest", np.zeros(1), len(avatar.skeleton))


def starter_for(avatar: Avatar, wanted: str) -> Avatar | None:
    """The puppet with one of Avaport's own gestures, for a humanoid that has no such clip."""
    name = None if first_clip_of(avatar, wanted, wanted.strip()) else gesture_called(wanted)
    return puppet.starter(name) if name and recognise(completed(avatar)) else None
