"""Shared terms for an avatar's own names: of clips, visemes and expressions."""

import re
from itertools import pairwise

from ..model.avatar import Avatar
from ..model.components.characteristics import Label
from ..model.components.expressions import Expressions
from .key_movement import travels_of
from .recognition.by_name import plain

# A group, a term and its stems. The first row with a stem that begins one of the name's words wins.
_CLIP_TERMS = (
    ("BodyExpression", "TPose", "tpose"),
    ("Fighting", "Die", "death die dying dead"),
    ("Dance", "Dance", "danc samba salsa twerk"),
    ("CommonActions", "Sit", "sit"),
    ("CommonActions", "Lie", "lie lying sleep"),
    ("Moves", "Swim", "swim"),
    ("Moves", "Jump", "jump hop leap"),
    ("Moves", "Crouch", "crouch squat sneak kneel"),
    ("CommonActions", "Talk", "talk speak"),
    ("Walk", "Run", "run jog sprint"),
    ("Walk", "Walk", "walk stroll march"),
    ("Greeting", "Salute", "salut"),
    ("Greeting", "Wave", "wave waving hello greet bye"),
    ("Greeting", "Bow", "bow"),
    ("Greeting", "Cheer", "cheer"),
    ("Congratulations", "Clap", "clap applau"),
    ("Congratulations", "ThumbsUp", "thumbsup victory"),
    ("Idle", "Idle", "idle breath"),
    ("Fighting", "Shoot", "shoot fire aim reload"),
    ("Fighting", "Throw", "throw"),
    ("Fighting", "Kick", "kick"),
    ("Fighting", "Punch", "punch jab"),
    ("Fighting", "Block", "block parry"),
    ("Fighting", "Attack", "attack slash stab fight sword"),
    ("Fighting", "Hit", "hit hurt"),
    ("Fighting", "Spell", "spell cast"),
    ("Moves", "Dodge", "dodge roll dash"),
    ("Moves", "Climb", "climb"),
    ("Moves", "Fly", "fly"),
    ("Moves", "Fall", "fall land"),
    ("Moves", "Turn", "turn"),
    ("Hearing", "Listen", "listen"),
    ("Smoke", "Smoke", "smok"),
    *(("CommonActions", term, term.lower()) for term in ("Drink", "Eat", "Read", "Push", "PickUp", "Interact")),
    ("CommonActions", "Type", "type typing"),
    ("CommonActions", "Write", "writ"),
    ("BodyExpression", "Yes", "yes nod agree"),
    ("BodyExpression", "No", "no$ disagree"),
    ("BodyExpression", "Shrug", "shrug"),
    *(("FacialExpression", term, term.lower()) for term in ("Smile", "Blink", "Laugh", "Cry", "Angry", "Sad")),
)
VISEMES = ("sil", "PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", "E", "ih", "oh", "ou")
"""In the order that MPEG-4, Oculus and VRChat share."""
_OTHER_VISEME_NAMES = {
    "aa": "a ah あ aeaah",
    "E": "ee え axeh",
    "ih": "i い tdih",
    "oh": "o お aoah",
    "ou": "u uu う uwuh",
    "PP": "mbp mpbuph",
    "FF": "fv fvh",
    "kk": "kgh",
    "CH": "shchh",
    "SS": "sh",
}
EXPRESSIONS = {
    "neutral": "",
    "happy": "joy smile mouthsmile 笑い",
    "sad": "sorrow sadness 困る",
    "angry": "anger 怒り",
    "relaxed": "fun なごみ",
    "surprised": "surprise びっくり",
    "fear": "",
    "disgust": "",
    "blink": "eyesclosed eyeclose まばたき",
    "blinkLeft": "blinkl eyeblinkleft eyeblinkl leyecloseh eyeclosel ウィンク",
    "blinkRight": "blinkr eyeblinkright eyeblinkr reyecloseh eyecloser ウィンク右",
    "lookUp": "",
    "lookDown": "",
    "lookLeft": "",
    "lookRight": "",
    "jawOpen": "mouthopen mouthopenh",
}
"""Each with its other names."""
VRM_NAMES = {"E": "ee"}
"""Of the terms that VRM spells otherwise."""
RESTING = ("sil", "neutral")
"""They are the face at rest, so it is no fault that they move nothing."""
_KEY_PREFIXES = (
    r"vrc\.v_",
    r"viseme.?",
    r"AA_VI_\d+_",
    r"AK_\d+_",
    r"(\w+_)?Fcl_(?=EYE_Close)",  # VRoid's blinks keep their part, since its mouth has a "Close" too
    r"(\w+_)?Fcl_(ALL|BRW|EYE|MTH)_",
    r"v_",
    r"t_(?=.+_h$)",
    r"[^.]{2,}\.(?=[^.]{2,})",
)
_KEY_PREFIX = re.compile(rf"^({'|'.join(_KEY_PREFIXES)})+", re.IGNORECASE)
_COPY_SHARE = 0.95
"""A key that moves this much of what another does is as good, so that rounding never chooses between copies."""


def clip_label(name: str) -> Label:
    _, _, own_name = name.rpartition("|")  # without its armature's
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", own_name)
    words = re.findall(r"[a-z]+", spaced.lower())
    words += [first + second for first, second in pairwise(words)]  # as for "T Pose" and "Pick Up"
    for group, term, stems in _CLIP_TERMS:
        if any(re.match(stem, word) for stem in stems.split() for word in words):
            return Label(group, term, name)
    return Label("SpecificActions", "Clip", name)


def clips_called(wanted: str, labels: tuple[Label, ...]) -> list[str]:
    """The clip of that name, or else those under that shared term, the most plainly named first."""
    exact = [label.name for label in labels if label.name == wanted]
    alike = [label.name for label in labels if wanted.lower() in {label.name.lower(), label.term.lower()}]
    return exact[:1] or sorted(dict.fromkeys(alike), key=len)


def key_stem(key: str) -> str:
    """Without its maker's prefix, its capitals and its separators."""
    return plain(_KEY_PREFIX.sub("", key))


def face_labels(keys: list[str]) -> tuple[Label, ...]:
    """For each term, the first key that has its earliest spelling."""
    terms = [("Visemes", term, _OTHER_VISEME_NAMES.get(term, "")) for term in VISEMES]
    terms += [("Expressions", term, others) for term, others in EXPRESSIONS.items()]
    by_stem: dict[str, str] = {}
    for key in keys:
        by_stem.setdefault(key_stem(key), key)
    labels = []
    for group, term, others in terms:
        found = [by_stem[spelling] for spelling in (term.lower(), *others.split()) if spelling in by_stem]
        if found:
            labels.append(Label(group, term, found[0]))
    return tuple(labels)


def clip_labels(avatar: Avatar) -> tuple[Label, ...]:
    stated = {label.name: label for label in avatar.characteristics.clips}
    return tuple(stated.get(clip.name) or clip_label(clip.name) for clip in avatar.clips)


def key_labels(avatar: Avatar) -> tuple[Label, ...]:
    """Each term's key: as the avatar states it, or as an expression binds it, or else by `labels_by_name`."""
    keys = avatar.shape_key_names
    labels = [label for label in avatar.characteristics.face if label.name in keys]
    sole_keys = _sole_keys(avatar)
    for group, terms in (("Visemes", VISEMES), ("Expressions", EXPRESSIONS)):
        for term in terms:
            expression = VRM_NAMES.get(term, term)
            if expression in sole_keys and all(label.term != term for label in labels):
                labels.append(Label(group, term, sole_keys[expression]))
    known = {label.term for label in labels}
    return (*labels, *(label for label in labels_by_name(avatar) if label.term not in known))


def labels_by_name(avatar: Avatar) -> tuple[Label, ...]:
    """Of keys that are named alike, the one that moves the most: a whole, and not its part.

    A key that does not show serves only for the face at rest.
    """
    travels = travels_of(avatar)
    longest: dict[str, float] = {}
    for name, travel in travels.items():
        stem = key_stem(name)
        longest[stem] = max(travel, longest.get(stem, 0))
    wholes = [name for name, travel in travels.items() if travel >= _COPY_SHARE * longest[key_stem(name)]]
    still = [name for name in avatar.shape_key_names if name not in travels and key_stem(name) in RESTING]
    return face_labels(wholes + still)


def _sole_keys(avatar: Avatar) -> dict[str, str]:
    """By the name of each expression that binds just one key, and so says what that key is."""
    found = {}
    for expression in avatar.component(Expressions).items:
        names = {bind.key for bind in expression.keys}
        if len(names) == 1:
            found[expression.name] = names.pop()
    return found
