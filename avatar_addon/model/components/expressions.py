"""Named faces, as VRM 1.0 has them: each moves shape keys, colours and textures by a weight from 0 to 1."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from .component import Component, MaterialEdit, MeshEdit

PRESETS = (
    *("happy", "angry", "sad", "relaxed", "surprised", "aa", "ih", "ou", "ee", "oh", "blink", "blinkLeft"),
    *("blinkRight", "lookUp", "lookDown", "lookLeft", "lookRight", "neutral"),
)
Override: TypeAlias = Literal["none", "block", "blend"]
ColourKind: TypeAlias = Literal["color", "emissionColor", "shadeColor", "matcapColor", "rimColor", "outlineColor"]


@dataclass(frozen=True)
class KeyBind:
    mesh: str
    key: str
    weight: float = 1.0


@dataclass(frozen=True)
class ColourBind:
    material: str
    kind: ColourKind
    target: tuple[float, float, float, float]


@dataclass(frozen=True)
class TextureBind:
    """The placement that all of a material's maps move to, in glTF's UVs, whose V goes down."""

    material: str
    scale: tuple[float, float] = (1.0, 1.0)
    offset: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Expression:
    name: str
    """One of `PRESETS`, or any other."""
    keys: tuple[KeyBind, ...] = ()
    colours: tuple[ColourBind, ...] = ()
    textures: tuple[TextureBind, ...] = ()
    binary: bool = False
    override_mouth: Override = "none"
    override_blink: Override = "none"
    override_look_at: Override = "none"
    label: str = ""
    """What VRM 0.x calls it beside its preset."""


@dataclass(frozen=True)
class Expressions(Component):
    title = "expressions"
    items: tuple[Expression, ...] = ()

    def follow_meshes(self, edit: MeshEdit) -> Self:
        def followed(binds: tuple[KeyBind, ...]) -> tuple[KeyBind, ...]:
            kept = {(b.mesh, b.key): edit.keys[b.mesh, b.key] for b in binds if (b.mesh, b.key) in edit.keys}
            firsts = {new: old for old, new in reversed(kept.items())}  # keys that were joined are bound once
            return tuple(KeyBind(*kept[old], b.weight) for b in binds if (old := (b.mesh, b.key)) in firsts.values())

        return replace(self, items=tuple(replace(each, keys=followed(each.keys)) for each in self.items))

    def follow_materials(self, edit: MaterialEdit) -> Self:
        names = edit.successors
        items = (
            replace(
                each,
                colours=tuple(replace(b, material=new) for b in each.colours for new in names.get(b.material, ())),
                textures=tuple(replace(b, material=new) for b in each.textures for new in names.get(b.material, ())),
            )
            for each in self.items
        )
        return replace(self, items=tuple(items))

    def merged(self, other: Self, source: str) -> Self:
        """Expressions of one name move what both did."""
        by_name = {each.name: each for each in self.items}
        for added in other.items:
            if own := by_name.get(added.name):
                by_name[added.name] = replace(
                    own,
                    keys=tuple(dict.fromkeys((*own.keys, *added.keys))),
                    colours=(*own.colours, *added.colours),
                    textures=(*own.textures, *added.textures),
                )
            else:
                by_name[added.name] = added
        return replace(self, items=tuple(by_name.values()))

    @property
    def shifted_materials(self) -> set[str]:
        return {bind.material for each in self.items for bind in each.textures}

    @property
    def tinted_materials(self) -> set[str]:
        return {bind.material for each in self.items for bind in each.colours}
