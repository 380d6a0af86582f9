"""What a character is made from: a few words and numbers, from a TOML file, a seed or a sidecar."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.report import Report, listed
from ...core.tables import Table
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.template.base import FEATURES, MEASURES, NEUTRAL, SLIDERS
from ...model.components.characteristics import Characteristics
from ...model.material import from_hex, to_hex, to_linear, to_srgb
from .clothes.wardrobe import PATTERNS, PIECES
from .face.beard import BEARDS
from .face.glasses import FRAMES
from .hair.styles import STYLES

SLOTS = ("hair", *PIECES)
COLOURS = ("skin", "eyes", *(slot + "_colour" for slot in SLOTS))
CHOICES = {"beard": BEARDS, "glasses": ("none", *FRAMES), "style": ("realistic", "toon")}
PAINTED = {
    "EyebrowSize": "EyeBrows",
    "LipPinkness": "MouthLip",
    "RosyComplexion": "Skin",
    "Freckles": "Skin",
    "FacialHairThickness": "FacialHair",
}
"""The sliders that change the skin's texture, with their groups in MPEG-V."""
_SHAPING = {name: group for group, names in SLIDERS.items() for name in names}
GROUPS = _SHAPING | dict.fromkeys(FEATURES, "Head") | PAINTED
"""Every slider, with its group in MPEG-V."""
RANGES = {"height": (0.8, 2.4), "age": (18, 90), "gender": (0, 1), "build": (0, 1), "muscle": (0, 1)}
_SLIDER_RANGE = (0, 1)
_LENGTH_RANGE_M = (0.01, 3)
_SEED_RANGE = (0, 2**63)
_CENTIMETRES_ABOVE = 50  # a greater height is taken to be in centimetres

_PARAMETERS = {  # each field's group and name in a sidecar
    "height": ("Body", "BodyHeight"),
    "age": ("Body", "Age"),
    "gender": ("Body", "Masculinity"),
    "build": ("Body", "BodyFat"),
    "muscle": ("Body", "TorsoMuscles"),
    "skin": ("Skin", "SkinColor"),
    "eyes": ("Eyes", "EyeColor"),
    "hair": ("Hair", "HairStyle"),
    "hair_colour": ("Hair", "HairColor"),
    "top": ("Clothes", "UpperClothes"),
    "top_colour": ("Clothes", "UpperClothesColor"),
    "legs": ("Clothes", "LowerClothes"),
    "legs_colour": ("Clothes", "LowerClothesColor"),
    "shoes": ("Clothes", "Shoes"),
    "shoes_colour": ("Clothes", "ShoesColor"),
    "beard": ("FacialHair", "BeardStyle"),
    "glasses": ("Clothes", "Glasses"),
    "style": ("BodyLook", "Style"),
}
_WORDS = {"low": 0.15, "medium": 0.5, "high": 0.85, "female": 0, "male": 1, "slim": 0.25, "average": 0.5, "heavy": 0.9}

_SKINS = ("#F6DCCB", "#EBC3A6", "#D9A583", "#BC8560", "#96613F", "#6E452D", "#4A2E20")  # from light to dark
_HAIRS = ("#1E1916", "#33241B", "#553823", "#7A5230", "#84432A", "#B8955F")  # from dark to light
_GREY_HAIR = "#B6B3AE"
_GREYING_YEARS = (44, 76)
_AGEING_YEARS = (30, 80)
_EYES = ("#4A2E1A", "#6B4423", "#68704A", "#56788F")  # the browns first
_TEAL = "#2F6F73"
_DENIM = "#34486B"
_FADED = "#5B7394"
_CHARCOAL = "#30333B"
_KHAKI = "#B29B78"
_OLIVE = "#4C5544"
_WHITE = "#EDEAE4"
_BROWN = "#5A3A26"
_BLACK = "#26262A"
_OUTFITS = {  # for each top, the legs and the shoes that go with it
    _TEAL: ((_CHARCOAL, _KHAKI), (_WHITE, _BROWN)),
    "#A9503A": ((_DENIM, _CHARCOAL), (_WHITE, _BROWN)),  # rust
    "#CF9F3E": ((_DENIM, _CHARCOAL), (_BROWN, _BLACK)),  # mustard
    "#35497A": ((_KHAKI, _CHARCOAL), (_WHITE, _BROWN)),  # navy
    "#E4DDCE": ((_DENIM, _FADED, _OLIVE), (_BROWN, _BLACK)),  # cream
    "#667B55": ((_CHARCOAL, _DENIM), (_WHITE, _BROWN)),  # moss
    "#772F40": ((_CHARCOAL, _FADED), (_WHITE, _BLACK)),  # wine
    "#CF979B": ((_FADED, _CHARCOAL), (_WHITE,)),  # rose
    "#33373F": ((_FADED, _KHAKI), (_WHITE, _BLACK)),  # slate
}

# What a seed draws from. Triples are the least, the likeliest and the most.
_MASCULINE_CHANCE = 0.5
_AGES = (19, 20, 82)
_BUILDS = (0.25, 0.4, 0.9)
_MUSCLES = (0.35, 0.5, 0.7)
_MASCULINE_HEIGHT_M = 1.79
_FEMININE_HEIGHT_M = 1.67
_HEIGHT_DEVIATION_M = 0.055
_MOST_ANDROGYNY = 0.15
_SLIDER_DEVIATION = 0.08
_DRAWN_SLIDER_RANGE = (0.25, 0.75)
_BEARD_RANGE = (-0.5, 0.8)  # below 0 there is none
_FRECKLES_CHANCE = 0.4
_FRECKLES_BELOW_TONE = 0.3
_LIGHT_BELOW_TONE = 0.4
_TIGHT_CURLS_FROM_TONE = 0.45
_GLASSES_CHANCES = (20, 70), (0.18, 0.6)  # ages, and chances
_BEARD_FROM_THICKNESS = {"full": 0.5, "moustache": 0.4, "stubble": 0.12, "none": 0}
_MOST_DRAWN_STUBBLE = 0.12
_LEAST_BEARDED_GENDER = 0.5
_SLIDER_GAINS = {  # for a man, and for a woman
    "HeadWidth": (0.08, 0.06),
    "EyeSize": (0.14, 0.22),
    "LipFullness": (-0.08, -0.06),
    "ArmMuscles": (-0.12, -0.15),
    "EyeOpening": (-0.03, -0.04),
    "MouthCorner": (0.2, 0.2),
    "NoseSize": (-0.03, -0.12),
    "ChinHeight": (0, -0.1),
    "NeckThickness": (0, -0.1),
}
_MASCULINE_STYLES = list(STYLES)[:3]
_FEMININE_STYLES = list(STYLES)[2:]
_MASCULINE_TOPS = (*2 * ("t-shirt", "shirt", "sweater"), "jacket")
_FEMININE_TOPS = (*_MASCULINE_TOPS, "tank-top")
_PATTERN_ENDINGS = ("", "", "", "", *(f".{pattern}" for pattern in PATTERNS))

# The concentrations of the Dirichlet distribution of the three features, which follow the skin's tone.
_LEAST_CONCENTRATION = 0.3
_AFRICAN_GAIN = 5
_ASIAN_CONCENTRATION = 0.9
_EUROPEAN_GAIN = 4

# How far into a list a draw may reach.
_DARK_EYES_SHARE = 0.5
_DARK_HAIRS_SHARE = 0.33
_MASCULINE_LEGS_SHARE = 0.5
_PATTERNS_SHARE = 0.85


@dataclass(frozen=True)
class CharacterRecipe:
    """docs/making.md explains each field."""

    name: str = "Character"
    height: float = 1.7
    age: float = 27
    gender: float = 0.1
    build: float = 0.5
    muscle: float = 0.5
    skin: str = _SKINS[2]
    eyes: str = _EYES[1]
    hair: str = "shoulder-length"
    hair_colour: str = _HAIRS[2]
    top: str = "t-shirt"
    top_colour: str = _TEAL
    legs: str = "jeans"
    legs_colour: str = _DENIM
    shoes: str = "trainers"
    shoes_colour: str = _WHITE
    beard: str = "none"
    glasses: str = "none"
    style: str = "realistic"
    sliders: dict[str, float] = field(default_factory=dict)
    lengths: dict[str, float] = field(default_factory=dict)
    """In metres, as a sidecar measures them."""

    @property
    def is_toon(self) -> bool:
        return self.style == "toon"

    @property
    def oldness(self) -> float:
        """From 0 to 1: how far age shows in the skin and the posture."""
        return float(np.interp(self.age, _AGEING_YEARS, (0, 1)))

    @property
    def greying(self) -> float:
        """From 0 to 1: how much of the hair would have turned."""
        return float(fade(self.age, *_GREYING_YEARS))

    def srgb(self, key: str) -> Array:
        """(3,) one of `COLOURS`."""
        return _srgb(getattr(self, key))

    def appearance(self) -> dict[str, dict[str, str]]:
        """A sidecar's texts by group and name. The height is left out, since it is measured."""
        found: dict[str, dict[str, str]] = {}

        def add(group: str, name: str, value: str | float) -> None:
            found.setdefault(group, {})[name] = value if isinstance(value, str) else f"{value:.3g}"

        for key, (group, name) in _PARAMETERS.items():
            if key != "height":
                add(group, name, getattr(self, key))
        for name, value in (dict.fromkeys(_SHAPING, NEUTRAL) | self.sliders).items():
            add(GROUPS[name], name, value)
        return found


def _drawn(seed: int) -> CharacterRecipe:
    """The order of the draws, also among the arguments, decides which character a seed gives."""
    random = np.random.default_rng(seed)

    def pick(options: Collection[str], share: float = 1) -> str:
        return list(options)[int(random.random() * share * len(options))]

    is_masculine = random.random() < _MASCULINE_CHANCE
    tone = random.random()
    is_light = tone < _LIGHT_BELOW_TONE
    age = round(random.triangular(*_AGES))
    sliders = _drawn_sliders(random, tone, is_masculine=is_masculine)
    height = random.normal(_MASCULINE_HEIGHT_M if is_masculine else _FEMININE_HEIGHT_M, _HEIGHT_DEVIATION_M)
    androgyny = _MOST_ANDROGYNY * random.random()
    drawn = CharacterRecipe(
        name=f"Character {seed}",
        height=round(height, 2),
        age=age,
        gender=round(1 - androgyny if is_masculine else androgyny, 2),
        build=round(random.triangular(*_BUILDS), 2),
        muscle=round(random.triangular(*_MUSCLES), 2),
        skin=skin_tone(tone),
        eyes=pick(_EYES, 1 if is_light else _DARK_EYES_SHARE),
        hair=pick(_MASCULINE_STYLES if is_masculine else _FEMININE_STYLES),
        hair_colour=pick(_HAIRS, 1 if is_light else _DARK_HAIRS_SHARE),
        top=pick(_MASCULINE_TOPS if is_masculine else _FEMININE_TOPS) + pick(_PATTERN_ENDINGS, _PATTERNS_SHARE),
        top_colour=(top_colour := pick(_OUTFITS)),
        legs=pick(PIECES["legs"], _MASCULINE_LEGS_SHARE if is_masculine else 1),
        legs_colour=pick(_OUTFITS[top_colour][0]),
        shoes=pick(PIECES["shoes"]),
        shoes_colour=pick(_OUTFITS[top_colour][1]),
        sliders=sliders,
    )
    growth = sliders["FacialHairThickness"]
    beard = next(name for name, least in _BEARD_FROM_THICKNESS.items() if growth >= least)
    glasses = pick(FRAMES) if random.random() < np.interp(age, *_GLASSES_CHANCES) else "none"
    sliders |= {"FacialHairThickness": min(growth, _MOST_DRAWN_STUBBLE)}
    if drawn.hair == "curls" and tone < _TIGHT_CURLS_FROM_TONE:
        drawn = replace(drawn, hair="short" if is_masculine else CharacterRecipe.hair)
    return replace(drawn, beard=beard, glasses=glasses, sliders=sliders)


def from_seed(seed: int) -> CharacterRecipe:
    return _with_values(_drawn(seed), {})


def _with_values(defaults: CharacterRecipe, values: dict[str, Any]) -> CharacterRecipe:
    """Hair greys with age, and a drawn beard suits the gender, unless the values state them."""
    chosen = replace(defaults, **values)
    if "hair_colour" not in values:
        colour = chosen.srgb("hair_colour")
        greyed = colour + chosen.greying * (_srgb(_GREY_HAIR) - colour)
        chosen = replace(chosen, hair_colour=to_hex(to_linear(greyed)))
    if "beard" not in values and chosen.gender < _LEAST_BEARDED_GENDER:
        chosen = replace(chosen, beard="none")
    return chosen


def _srgb(text: str) -> Array:
    colour = from_hex(text)
    assert colour is not None
    return to_srgb(colour)


def _drawn_sliders(random: np.random.Generator, tone: float, *, is_masculine: bool) -> dict[str, float]:
    sliders = {name: np.clip(random.normal(NEUTRAL, _SLIDER_DEVIATION), *_DRAWN_SLIDER_RANGE) for name in _SHAPING}
    sliders |= {name: sliders[name] + gains[not is_masculine] for name, gains in _SLIDER_GAINS.items()}
    african = _LEAST_CONCENTRATION + _AFRICAN_GAIN * tone**2
    european = _LEAST_CONCENTRATION + _EUROPEAN_GAIN * (1 - tone) ** 2
    sliders.update(zip(FEATURES, random.dirichlet([african, _ASIAN_CONCENTRATION, european]), strict=True))
    beard = max(0, random.uniform(*_BEARD_RANGE))
    sliders["FacialHairThickness"] = beard if is_masculine else 0
    has_freckles = tone < _FRECKLES_BELOW_TONE and random.random() < _FRECKLES_CHANCE
    sliders["Freckles"] = 1 if has_freckles else 0
    return {name: round(float(value), 2) for name, value in sliders.items()}


def skin_tone(darkness: float) -> str:
    """As "#RRGGBB", from 0 for light to 1 for dark."""
    tones = np.array([list(bytes.fromhex(text.removeprefix("#"))) for text in _SKINS])
    places = np.linspace(0, 1, len(tones))
    channels = [round(float(np.interp(darkness, places, channel))) for channel in tones.T]
    return "#" + bytes(channels).hex().upper()


def from_toml(path: Path, seed: int | None) -> CharacterRecipe:
    """What it leaves out comes from the seed, if there is one."""
    table = Table.read(path)
    table.allow(["seed", *(each.name for each in fields(CharacterRecipe))])
    if seed is None:
        seed = table.number("seed", *_SEED_RANGE, None, int)
    defaults = CharacterRecipe(name=path.stem) if seed is None else _drawn(seed)

    values = {}
    for key in ("name", *_PARAMETERS):
        if key in table:
            values[key] = _parsed(key, str(table.raw(key)))
            if values[key] is None:
                raise table.fault(key, _expected(key))
    slider_table = table.table("sliders")
    length_table = table.table("lengths")
    slider_table.allow(GROUPS)
    length_table.allow(MEASURES)
    sliders = {name: slider_table.number(name, *_SLIDER_RANGE) for name in GROUPS if name in slider_table}
    lengths = {name: length_table.number(name, *_LENGTH_RANGE_M) for name in MEASURES if name in length_table}
    return _with_values(defaults, values | {"sliders": defaults.sliders | sliders, "lengths": lengths})


def from_look(look: Characteristics, seed: int | None, report: Report) -> CharacterRecipe:
    """From a sidecar. Its values that are unknown or out of range are named in a warning."""
    unused = {name.lower(): (name, text) for group in look.appearance.values() for name, text in group.items()}

    def take(names: dict[str, str], kind: str | None = None) -> dict[str, Any]:
        """The sound values of these names, by key. They are parsed as `kind`, or else as their key."""
        values = {}
        for key, name in names.items():
            if name.lower() not in unused:
                continue
            _, text = unused[name.lower()]
            value = _parsed(kind or key, text)
            if value is not None:
                values[key] = value
                del unused[name.lower()]
        return values

    defaults = _defaults_for(look.gender, seed)
    values = take({key: name for key, (_, name) in _PARAMETERS.items()})
    sliders = take({name: name for name in GROUPS}, kind="slider")
    lengths = take({name: name for name in MEASURES}, kind="length")
    unused.pop("headsize", None)  # the generator's own head has its size from HeadHeight
    if unused:
        report.warn(f"The generator has no use for these values of {listed(name for name, _ in unused.values())}.")
    name = look.name or defaults.name
    return _with_values(defaults, values | {"name": name, "sliders": defaults.sliders | sliders, "lengths": lengths})


def _defaults_for(gender_word: str, seed: int | None) -> CharacterRecipe:
    gender = _parsed("gender", gender_word) if gender_word else None
    if gender is None:
        gender = NEUTRAL
    if seed is None:
        return CharacterRecipe(gender=gender, hair="short" if gender == 1 else CharacterRecipe.hair)
    return replace(_drawn(seed), gender=gender) if gender_word else _drawn(seed)


def part_name(text: str) -> str:
    """As a recipe and a library's files must agree on it."""
    return text.lower().replace("_", "-").replace(" ", "-")


def _parsed(key: str, text: str) -> Any:
    """The value for a recipe's field, a "slider" or a "length". None for one that cannot be."""
    if key == "name":
        return text.strip()
    if key in SLOTS:
        return part_name(text.strip())
    if key in CHOICES:
        word = text.strip().lower()
        return word if word in CHOICES[key] else None
    if key in COLOURS:
        colour = from_hex(text)
        if colour is not None:
            return to_hex(colour)
        darkness = _number("slider", text) if key == "skin" else None
        return None if darkness is None else skin_tone(darkness)
    return _number(key, text)


def _number(key: str, text: str) -> float | None:
    try:
        number = float(_WORDS.get(text.strip().lower(), text.replace(",", ".")))
    except ValueError:
        return None
    if key == "height" and number > _CENTIMETRES_ABOVE:
        number /= 100
    low, high = (RANGES | {"slider": _SLIDER_RANGE, "length": _LENGTH_RANGE_M})[key]
    return number if low <= number <= high else None


def _expected(key: str) -> str:
    if key in CHOICES:
        return f"must be one of {', '.join(CHOICES[key])}"
    if key in COLOURS:
        colour = 'must be a colour such as "#C68642"'
        return f"{colour}, or from 0 for light to 1 for dark" if key == "skin" else colour
    low, high = RANGES[key]
    number = f"must be a number from {low:g} to {high:g}"
    return f'{number}, "female" or "male"' if key == "gender" else number
