"""What previews, sprites and messages share: which clip to show, and the swing of hair and clothes in it."""

import numpy as np

from ...animation.gestures import puppet
from ...animation.gestures.score import gesture_called
from ...animation.swinging import baked
from ...core.errors import SettingsError
from ...core.report import listed
from ...humanoid.completing import completed
from ...humanoid.labels import clip_labels, clips_called
from ...humanoid.recognition.recognise import recognise
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.springs import Springs

_MOST_CLIPS_LISTED = 12


def first_clip_of(avatar: Avatar, *wanted: str) -> Clip | None:
    """By the first of these names or shared labels that it has."""
    labels = clip_labels(avatar)
    for word in wanted:
        if names := clips_called(word, labels):
            return next((clip for clip in avatar.clips if clip.name == names[0]), None)
    return None


def clip_called(avatar: Avatar, wanted: str) -> Clip:
    if clip := first_clip_of(avatar, wanted, wanted.strip()):
        return clip
    terms = dict.fromkeys(label.term for label in clip_labels(avatar) if label.term != "Clip")
    known = listed((clip.name for clip in avatar.clips), _MOST_CLIPS_LISTED) or "none"
    labelled = f", under the labels {', '.join(terms)}" if terms else ""
    raise SettingsError(f'"{avatar.name}" has no clip named or labelled "{wanted}"; it has {known}{labelled}.')


def rest_pose(avatar: Avatar) -> Clip:
    return Clip.still("Rest", np.zeros(1), len(avatar.skeleton))


def starter_name_for(avatar: Avatar, wanted: str) -> str | None:
    """The name of one of Avaport's own gestures, for a humanoid that has no such clip."""
    if first_clip_of(avatar, wanted, wanted.strip()):
        return None
    gesture = gesture_called(wanted)
    return gesture if gesture and recognise(completed(avatar)) else None


def starter_for(avatar: Avatar, wanted: str) -> Avatar | None:
    """The puppet with that gesture."""
    gesture = starter_name_for(avatar, wanted)
    return puppet.starter(gesture, suiting=avatar) if gesture else None


def with_swing(avatar: Avatar, clip: Clip) -> Clip:
    """The clip with what the avatar's springs add to it, as in the player."""
    return baked(avatar.skeleton, avatar.component(Springs), clip, avatar.fps)
