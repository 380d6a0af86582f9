"""Named faces, as VRM 1.0 has them: each moves shape keys, colours and textures by a weight from 0 to 1."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias, TypeVar

from .component import Component, MaterialEdit, MeshEdit, ShapeKeyName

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


_MaterialBind = TypeVar("_MaterialBind", ColourBind, TextureBind)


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
        items = (replace(each, keys=_on_new_keys(each.keys, edit)) for each in self.items)
        return replace(self, items=tuple(items))

    def follow_materials(self, edit: MaterialEdit) -> Self:
        items = (
            replace(each, colours=_on_successors(each.colours, edit), textures=_on_successors(each.textures, edit))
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


def _on_new_keys(binds: tuple[KeyBind, ...], edit: MeshEdit) -> tuple[KeyBind, ...]:
    """Of keys that were joined, only the first that is bound keeps its binds, or the weights would add up."""
    first_sources: dict[ShapeKeyName, ShapeKeyName] = {}
    followed = []
    for bind in binds:
        old = (bind.mesh, bind.key)
        if old not in edit.keys:
            continue
        new = edit.keys[old]
        first_sources.setdefault(new, old)
        if first_sources[new] == old:
            followed.append(KeyBind(*new, bind.weight))
    return tuple(followed)


def _on_successors(binds: tuple[_MaterialBind, ...], edit: MaterialEdit) -> tuple[_MaterialBind, ...]:
    return tuple(replace(bind, material=name) for bind in binds for name in edit.successors.get(bind.material, ()))
