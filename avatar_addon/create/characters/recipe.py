"""What a character is made from: a few words and numbers, from a TOML file, a seed or a sidecar."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.report import Report, listed
from ...core.tables import Table
from ...model.components.characteristics import Characteristics
from ...model.material import from_hex, to_hex
from .base import FEATURES, MEASURES, SLIDERS
from .hair import STYLES
from .wardrobe import PATTERNS, PIECES

SLOTS = ("hair", *PIECES)
PAINTED = {
    "EyebrowSize": "EyeBrows",
    "LipPinkness": "MouthLip",
    "RosyComplexion": "Skin",
    "Freckles": "Skin",
    "FacialHairThickness": "FacialHair",
}
GROUPS = {name: group for group, names in SLIDERS.items() for name in names} | dict.fromkeys(FEATURES, "Head") | PAINTED
"""Every slider, with its group in MPEG-V."""
RANGES = {"height": (0.8, 2.4), "age": (18, 90), "gender": (0, 1), "build": (0, 1), "muscle": (0, 1)}
_SKINS = ("#F6DCCB", "#EBC3A6", "#D9A583", "#BC8560", "#96613F", "#6E452D", "#4A2E20")
_HAIRS = ("#1E1916", "#33241B", "#553823", "#7A5230", "#9A4A24", "#C9A363")
_EYES = ("#4A2E1A", "#6B4423", "#6F7A3C", "#4F7F9F")
_TOPS = ("#2F6F73", "#C4553B", "#E3B23C", "#3D5A98", "#EDE7DA", "#6B8E4E", "#8A4F7D", "#D98E9B", "#2B2F38")
_LEGS = ("#34486B", "#2A2D35", "#5B6E91", "#B29B78", "#4C5544")
_SHOES = ("#EDEAE4", "#5A3A26", "#26262A", "#A63D35")
_PARAMETERS = {
    "height": "Body BodyHeight",
    "age": "Body Age",
    "gender": "Body Masculinity",
    "build": "Body BodyFat",
    "muscle": "Body TorsoMuscles",
    "skin": "Skin SkinColor",
    "eyes": "Eyes EyeColor",
    "hair": "Hair HairStyle",
    "hair_colour": "Hair HairColor",
    "top": "Clothes UpperClothes",
    "top_colour": "Clothes UpperClothesColor",
    "legs": "Clothes LowerClothes",
    "legs_colour": "Clothes LowerClothesColor",
    "shoes": "Clothes Shoes",
    "shoes_colour": "Clothes ShoesColor",
}
_WORDS = {"low": 0.15, "medium": 0.5, "high": 0.85, "female": 0, "male": 1, "slim": 0.25, "average": 0.5, "heavy": 0.9}
COLOURS = ("skin", "eyes", *(slot + "_colour" for slot in SLOTS))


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
    top_colour: str = _TOPS[0]
    legs: str = "jeans"
    legs_colour: str = _LEGS[0]
    shoes: str = "trainers"
    shoes_colour: str = _SHOES[0]
    sliders: dict[str, float] = field(default_factory=dict)
    lengths: dict[str, float] = field(default_factory=dict)
    """In metres, as a sidecar measures them."""

    def appearance(self) -> dict[str, dict[str, str]]:
        """Without the height, which is measured."""
        rows: list[tuple[Any, ...]] = [(*_PARAMETERS[key].split(), getattr(self, key)) for key in list(_PARAMETERS)[1:]]
        usual = dict.fromkeys((name for group in SLIDERS.values() for name in group), 0.5)
        found: dict[str, dict[str, str]] = {}
        for group, name, value in [
            *rows,
            *((GROUPS[name], name, value) for name, value in (usual | self.sliders).items()),
        ]:
            found.setdefault(group, {})[name] = value if isinstance(value, str) else f"{value:.3g}"
        return found


def from_seed(seed: int) -> CharacterRecipe:
    random = np.random.default_rng(seed)
    is_masculine, tone, age = random.random() < 0.5, random.random(), round(random.triangular(19, 24, 68))

    def one(options: "tuple[str, ...] | dict[str, object] | list[str]", share: float = 1) -> str:
        return list(options)[int(random.random() * share * len(options))]

    sliders = {
        name: float(np.clip(random.normal(0.5, 0.08), 0.25, 0.75)) for group in SLIDERS.values() for name in group
    }
    sliders |= dict(zip(FEATURES, random.dirichlet([0.3 + 5 * tone**2, 0.9, 0.3 + 4 * (1 - tone) ** 2]), strict=True))
    sliders |= {
        "FacialHairThickness": is_masculine * max(0, random.uniform(-0.5, 0.8)),
        "Freckles": float(tone < 0.3 and random.random() < 0.4),
    }
    return CharacterRecipe(
        name=f"Character {seed}",
        height=round(random.normal(1.79 if is_masculine else 1.67, 0.055), 2),
        age=age,
        gender=round(abs(is_masculine - 0.15 * random.random()), 2),
        build=round(random.triangular(0.3, 0.5, 1), 2),
        muscle=round(random.triangular(0.35, 0.5, 0.8), 2),
        skin=skin_tone(tone),
        eyes=one(_EYES, 1 if tone < 0.4 else 0.5),
        hair=one(list(STYLES)[:3] if is_masculine else list(STYLES)[2:]),
        hair_colour="#A9A6A2" if age > 58 else one(_HAIRS, 1 if tone < 0.4 else 0.4),
        top=one(list(PIECES["top"]), 0.8 if is_masculine else 1)
        + one(["", "", "", "", *(f".{p}" for p in PATTERNS)], 0.85),
        top_colour=one(_TOPS),
        legs=one(list(PIECES["legs"]), 0.5 if is_masculine else 1),
        legs_colour=one(_LEGS),
        shoes=one(list(PIECES["shoes"])),
        shoes_colour=one(_SHOES),
        sliders={name: round(float(value), 2) for name, value in sliders.items()},
    )


def skin_tone(darkness: float) -> str:
    tones = np.array([list(bytes.fromhex(each[1:])) for each in _SKINS])
    return (
        "#"
        + bytes(round(float(np.interp(darkness, np.linspace(0, 1, len(tones)), part))) for part in tones.T)
        .hex()
        .upper()
    )


def from_toml(path: Path, seed: int | None) -> CharacterRecipe:
    """What it leaves out comes from the seed, if there is one."""
    table = Table.read(path)
    table.allow(["seed", *(each.name for each in fields(CharacterRecipe))])
    seed = table.number("seed", 0, 2**63, None, int) if seed is None else seed
    base, values = CharacterRecipe(name=path.stem) if seed is None else from_seed(seed), {}
    for key in (key for key in ("name", *_PARAMETERS) if key in table):
        if (value := _value(key, str(table.raw(key)))) is None:
            raise table.fault(key, _expected(key))
        values[key] = value
    sliders, lengths = table.table("sliders"), table.table("lengths")
    sliders.allow(GROUPS)
    lengths.allow(MEASURES)
    return replace(
        base,
        **values,
        sliders=base.sliders | {name: sliders.number(name, 0, 1) for name in GROUPS if name in sliders},
        lengths={name: lengths.number(name, 0.01, 3) for name in MEASURES if name in lengths},
    )


def from_look(look: Characteristics, seed: int | None, report: Report) -> CharacterRecipe:
    given = {name.lower(): (name, text) for group in look.appearance.values() for name, text in group.items()}
    gender = _value("gender", look.gender) if look.gender else 0.5
    base = CharacterRecipe(
        gender=0.5 if gender is None else gender, hair="short" if gender == 1 else CharacterRecipe.hair
    )
    if seed is not None:
        base = replace(from_seed(seed), gender=base.gender) if look.gender else from_seed(seed)

    def taken(name: str, key: str) -> Any:
        value = _value(key, given[name.lower()][1]) if name.lower() in given else None
        return given.pop(name.lower()) and value if value is not None else None

    values = {key: value for key, words in _PARAMETERS.items() if (value := taken(words.split()[1], key)) is not None}
    sliders = {name: value for name in GROUPS if (value := taken(name, "build")) is not None}
    lengths = {name: value for name in MEASURES if (value := taken(name, "length")) is not None}
    if given:
        report.warn(f"The generator has no use for these values of {listed(name for name, _ in given.values())}.")
    return replace(base, **values, name=look.name or base.name, sliders=base.sliders | sliders, lengths=lengths)


def part_name(text: str) -> str:
    """As a recipe and a library's files must agree on it."""
    return text.lower().replace("_", "-").replace(" ", "-")


def _value(key: str, text: str) -> Any:
    """None for one that cannot be."""
    if key in {"name", *SLOTS}:
        return text.strip() if key == "name" else part_name(text.strip())
    if key in COLOURS and (colour := from_hex(text)) is not None:
        return to_hex(colour)
    try:
        number = float(_WORDS.get(text.strip().lower(), text.replace(",", ".")))
    except ValueError:
        return None
    low, high = RANGES.get(key, (0.01, 3) if key == "length" else (0, 1))
    number /= 100 if key == "height" and number > 50 else 1
    if not low <= number <= high or (key in COLOURS and key != "skin"):
        return None
    return skin_tone(number) if key == "skin" else number


def _expected(key: str) -> str:
    if key in COLOURS:
        return 'must be a colour such as "#C68642"' + ", or from 0 for light to 1 for dark" * (key == "skin")
    return "must be a number from {:g} to {:g}".format(*RANGES[key]) + ', "female" or "male"' * (key == "gender")
