"""What a VRM 0.x tells Unity beyond the rest of the avatar. It is only written back to that version."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

from .component import Component, MaterialEdit


@dataclass(frozen=True)
class Stated:
    """A property that the file gave otherwise than we would."""

    value: tuple[float, ...]
    derived: tuple[float, ...] = ()
    """What followed from the material as it was read. Once something else does, it was edited, and that counts."""


@dataclass(frozen=True)
class ShaderSettings:
    properties: dict[str, dict[str, Stated]] = field(default_factory=dict)
    """By the name of their table in the file, and then by their own."""
    tags: dict[str, str] = field(default_factory=dict)
    maps: dict[str, str] = field(default_factory=dict)
    """Image files in base 64, by their property."""


@dataclass(frozen=True)
class PropertyBind:
    """An expression's target for a property that is neither a colour nor the maps' placement."""

    expression: str
    material: str
    name: str
    target: tuple[float, ...]


@dataclass(frozen=True)
class UnitySettings(Component):
    humanoid: dict[str, float] = field(default_factory=dict)
    """Stretches and twists, by their names in the file."""
    limits: dict[str, dict[str, tuple[float, ...]]] = field(default_factory=dict)
    """By the file's name for a role, and then for the field."""
    materials: dict[str, ShaderSettings] = field(default_factory=dict)
    binds: tuple[PropertyBind, ...] = ()

    def follow_materials(self, edit: MaterialEdit) -> Self:
        """Materials that were merged have new UVs and one shader, so their settings go."""
        sources = Counter(name for names in edit.successors.values() for name in names)
        heirs = {old: [name for name in names if sources[name] == 1] for old, names in edit.successors.items()}
        materials = {name: settings for old, settings in self.materials.items() for name in heirs.get(old, ())}
        binds = (replace(bind, material=name) for bind in self.binds for name in heirs.get(bind.material, ()))
        return replace(self, materials=materials, binds=tuple(binds))

    def without_maps(self) -> Self:
        return replace(self, materials={name: replace(each, maps={}) for name, each in self.materials.items()})
