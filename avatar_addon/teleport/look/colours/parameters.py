"""The regions of a body that have a colour in the sidecar."""

from enum import IntEnum


class Region(IntEnum):
    OTHER = 0
    """All that keeps its colour, such as shoes, teeth and the whites of the eyes."""
    SKIN = 1
    HAIR = 2
    IRIS = 3
    LIPS = 4
    BROWS = 5
    NAILS = 6
    UPPER_CLOTHES = 7
    LOWER_CLOTHES = 8


_PARAMETERS = (
    ("SkinColor", "Skin", Region.SKIN),
    ("HairColor", "Hair", Region.HAIR),
    ("EyeColor", "Eyes", Region.IRIS),
    ("LipColor", "MouthLip", Region.LIPS),
    ("EyebrowColor", "EyeBrows", Region.BROWS),
    ("NailColor", "Nail", Region.NAILS),
    ("UpperClothesColor", "Clothes", Region.UPPER_CLOTHES),
    ("LowerClothesColor", "Clothes", Region.LOWER_CLOTHES),
)
COLOURS = {name: group for name, group, _ in _PARAMETERS}
"""The appearance group of each parameter."""
REGIONS = {name: region for name, _, region in _PARAMETERS}
