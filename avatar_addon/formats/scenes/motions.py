"""How far an HAnimMotion's values may be rounded, so that the errors stay within a bound along any chain of joints.

A joint whose angles are off moves a point by at most their sum times the point's distance. In any pose, that distance
is at most the length of the bones between them, plus how far the point is from the last of those joints.
"""

from typing import NamedTuple

import numpy as np
from lxml import etree

from ...geometry.arrays import Array

_ANGLES_PER_JOINT = 3
_TRANSLATION_SHARE = 0.2
"""Of the bound. The root has only three such channels, so the angles get the most."""
_ROTATIONS = {"Xrotation", "Yrotation", "Zrotation"}
_TRANSLATIONS = {"Xposition", "Yposition", "Zposition"}


class _Skeleton(NamedTuple):
    size: float
    """The longest side of the box round its joints. No point is taken to be farther from its own joint."""
    longest_lever: float
    summed_levers: float
    """The most that the levers of one chain's joints add up to."""


def unit_steps(text: bytes) -> list[Array | None]:
    """For each HAnimMotion with values, (W,) steps that move the body by at most its size. None if that is unsure."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, huge_tree=True)
    try:
        root = etree.fromstring(text, parser)
    except etree.XMLSyntaxError:  # packing reports it
        return []
    return [_steps_of(motion) for motion in root.iter("{*}HAnimMotion") if motion.get("values")]


def _steps_of(motion: etree._Element) -> Array | None:
    humanoid = motion.getparent()
    tops = [] if humanoid is None else [joint for joint in humanoid.findall("{*}HAnimJoint") if not joint.get("USE")]
    names = _words(motion, "joints")
    channels = _channels_by_joint(motion)
    if len(tops) != 1 or not names or len(names) != len(channels):
        return None
    # Any other joint's translation would change the length of its bone.
    for name, own in zip(names, channels, strict=True):
        is_root = _plain(name) == _plain(tops[0].get("name", ""))
        if not set(own) <= (_ROTATIONS | _TRANSLATIONS if is_root else _ROTATIONS) or len(set(own)) < len(own):
            return None
    skeleton = _measure(tops[0])
    if not skeleton:
        return None

    levers = min(skeleton.summed_levers, len(names) * skeleton.longest_lever)
    angle_error = np.degrees((1 - _TRANSLATION_SHARE) * skeleton.size / (_ANGLES_PER_JOINT * levers))
    translation_error = _TRANSLATION_SHARE * skeleton.size / np.sqrt(3)
    return 2 * np.array([angle_error if each in _ROTATIONS else translation_error for own in channels for each in own])


def _words(node: etree._Element, name: str, default: str = "") -> list[str]:
    return node.get(name, default).replace(",", " ").replace('"', " ").split()


def _plain(name: str) -> str:
    """H-Anim 1 has "HumanoidRoot" where H-Anim 2 has "humanoid_root"."""
    return name.lower().replace("_", "")


def _channels_by_joint(motion: etree._Element) -> list[list[str]]:
    """A count begins each joint's."""
    channels: list[list[str]] = []
    for word in _words(motion, "channels"):
        if word.isdigit():
            channels.append([])
        elif channels:
            channels[-1].append(word)
    return channels


def _measure(top: etree._Element) -> _Skeleton | None:
    """None for one that has no size, or whose joints are scaled, or are not each other's direct children."""
    joints = list(top.iter("{*}HAnimJoint"))
    numbers = {joint: number for number, joint in enumerate(joints)}
    try:
        centres, translations, scales = (
            np.array([_words(joint, name, default) for joint in joints], float).reshape(len(joints), 3)
            for name, default in (("center", "0 0 0"), ("translation", "0 0 0"), ("scale", "1 1 1"))
        )
    except ValueError:
        return None
    size = float(np.ptp(centres, axis=0).max())
    is_nested = all(joint.getparent() in numbers and not joint.get("USE") for joint in joints[1:])
    if not (is_nested and 0 < size < np.inf and np.isfinite(translations).all() and (scales == 1).all()):
        return None

    levers = np.full(len(joints), size)
    sums_below = np.zeros(len(joints))
    for child in range(len(joints) - 1, 0, -1):  # children follow their parents
        parent = numbers[joints[child].getparent()]  # type: ignore[index]
        bone = np.linalg.norm(centres[child] - centres[parent]) + np.linalg.norm(translations[child])
        levers[parent] = max(levers[parent], levers[child] + bone)
        sums_below[parent] = max(sums_below[parent], sums_below[child] + levers[child])
    return _Skeleton(size, float(levers[0]), float(levers[0] + sums_below[0]))
