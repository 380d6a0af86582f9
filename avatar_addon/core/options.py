"""Every option, declared once. The command line, the panel, the API's keywords and the manual's table follow."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias, TypedDict

from .errors import SettingsError
from .option_kinds import (
    Amount,
    Choice,
    Count,
    KeyValues,
    Kind,
    NameOrPath,
    Names,
    Number,
    Scope,
    Size,
    Span,
    Switch,
    Text,
)
from .tables import Table

TOLERANCE_RANGE_MM = (0.01, 100.0)
DEFAULT_TOLERANCE_MM = 1.0
_SCENE = Scope.SCENE_INPUT
_MESHES = Scope.MESH_OUTPUT
_AVATAR_FILE = Scope.AVATAR_FILE_OUTPUT
_VRM = Scope.VRM_OUTPUT
Stage: TypeAlias = Literal["reading", "finishing", "adapting", "writing"]


@dataclass(frozen=True)
class Option:
    kind: Kind
    label: str
    help: str
    stage: Stage
    """A command takes the options of the stages that it runs."""
    scopes: tuple[Scope, ...] = ()
    panel: Literal["top", "format", "adapt", "more"] | None = None
    """The part of the panel that shows it. Those of "format" show only while they apply."""
    name: str = ""
    default: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def _option(default: Any, *declaration: Any, **more: Any) -> Any:
    """After the default come the fields of `Option`: kind, label, help, stage, scopes and panel."""
    return field(default=default, metadata={"option": Option(*declaration, **more)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """An option that has its default counts as not given."""

    # fmt: off
    tolerance: float | None = _option(
        None, Number("MM", *TOLERANCE_RANGE_MM), "Millimetres",
        "The most that a vertex or joint may move, on an avatar 1.75 m tall", "reading", panel="top",
    )
    object: str | None = _option(
        None, Text("NAME"), "Object", "The avatar's armature or mesh, where a file has several", "reading", (_SCENE,)
    )
    clips: tuple[str, ...] | None = _option(
        None, Names("NAME", may_be_empty=True), "Clips", "Only these clips; with no name, none", "reading"
    )
    nla: bool = _option(
        False, Switch(), "NLA Mix", "Add what the NLA editor plays as one more clip", "reading", (_SCENE,), "more"
    )
    bake_deformation: bool = _option(
        False, Switch(), "Always Bake Deformation",
        "Carry cloth, bendy bones and Preserve Volume as extra shape keys, also where they are barely off",
        "reading", (_SCENE, _MESHES), "more",
    )
    no_bake_deformation: bool = _option(
        False, Switch(), "Never Bake Deformation", "Add no shape keys for cloth, bendy bones and Preserve Volume",
        "reading", (_SCENE, _MESHES), "more",
    )
    bake_materials: bool = _option(
        False, Switch(), "Always Bake Materials",
        "Turn procedural materials into textures, also where an image of theirs is missing",
        "reading", (_SCENE, _MESHES), "more",
    )
    no_bake_materials: bool = _option(
        False, Switch(), "Never Bake Materials", "Do not turn procedural materials into textures",
        "reading", (_SCENE, _MESHES), "more",
    )
    run_scripts: bool = _option(
        False, Switch(), "Run Scripts", "Trust a .blend to run its Python drivers and scripts", "reading", (_SCENE,)
    )
    marker_map: str | None = _option(
        None, NameOrPath("FILE"), "Marker Map", "A TOML file that names markers which Avaport does not know",
        "reading", (Scope.MARKER_INPUT,),
    )
    subject: str | None = _option(
        None, Text("NAME"), "Subject", "Whose markers to read, where a capture has several people",
        "reading", (Scope.MARKER_INPUT,),
    )
    bone_map: str | None = _option(
        None, NameOrPath("FILE"), "Bone Map", "A TOML file that gives the avatar's bones their roles", "reading"
    )
    name: str | None = _option(None, Text("NAME"), "Clip Name", "What the one clip is called", "finishing")
    trim: tuple[str | float, ...] | str = _option(
        (), Span("SECONDS"), "Trim", "Keep only a part of each clip: its start and its end in seconds",
        "finishing", panel="more",
    )
    loop: bool = _option(False, Switch(), "Loop", "Find each clip's cycle, and close it", "finishing", panel="more")
    fps: float | None = _option(
        None, Number("RATE", 1, 1000), "Frame Rate", "Resample the clips to this many frames a second",
        "finishing", panel="more",
    )
    profile: str | None = _option(
        None, NameOrPath("NAME"), "Device", "Meet a device's limits: a profile's name, or a file of your own",
        "adapting", panel="top",
    )
    triangles: int | str | None = _option(
        None, Amount("N|P%"), "Triangles",
        "The most triangles in all meshes together: a count such as 5000, or a share such as 25%",
        "adapting", (_MESHES,), "adapt",
    )
    protect: str | None = _option(
        None, Text("GROUP"), "Protect", "A vertex group. Where it is painted, more triangles are kept",
        "adapting", (_SCENE, _MESHES), "adapt",
    )
    symmetry: bool = _option(
        False, Switch(), "Keep Symmetry", "Remove the same triangles on the left and on the right",
        "adapting", (_MESHES,), "adapt",
    )
    bake_normals: bool = _option(
        False, Switch(), "Bake Normals", "Paint the detail of the removed triangles into new maps",
        "adapting", (_MESHES,), "adapt",
    )
    no_bake_normals: bool = _option(
        False, Switch(), "Never Bake Normals", "Keep the avatar's own maps, also where the device would have new ones",
        "adapting", (_MESHES,), "adapt",
    )
    remove_hidden: bool = _option(
        False, Switch(), "Remove Hidden Skin", "Remove the faces that clothes hide in every pose",
        "adapting", (_MESHES,), "adapt",
    )
    face: bool = _option(
        False, Switch(), "Full Face", "Build the ARKit shapes and the visemes that the avatar lacks",
        "adapting", (_MESHES,), "more",
    )
    springs: bool = _option(
        False, Switch(), "Springs", "Make hair, skirts, tails, ears and ribbons swing, by springs or in the clips",
        "adapting", (_MESHES,), "more",
    )
    drop_keys: tuple[str, ...] = _option(
        (), Names("PATTERN"), "Drop Keys", "Shape keys to remove: names, or patterns such as Fit_*",
        "adapting", (_MESHES,), "adapt",
    )
    freeze_keys: tuple[str, ...] = _option(
        (), KeyValues("NAME=VALUE"), "Freeze Keys", "Shape keys to bake into the mesh and remove, such as Slim=0.5",
        "adapting", (_MESHES,), "adapt",
    )
    bones: int | None = _option(
        None, Count("N", 256), "Bones", "The most bones. Those that move the skin least go first",
        "adapting", panel="adapt"
    )
    pin: tuple[str, ...] = _option((), Names("BONE"), "Pinned Bones", "Bones that must stay", "adapting", panel="adapt")
    influences: int | None = _option(
        None, Count("N", 8), "Weights", "The most bones that move one vertex", "adapting", (_MESHES,), "adapt"
    )
    frames: int | str | None = _option(
        None, Amount("N|P%"), "Frames", "The most frames in each clip: a count such as 30, or a share such as 50%",
        "adapting", panel="adapt",
    )
    join: bool = _option(
        False, Switch(), "Join Meshes", "Make one mesh of all of them", "adapting", (_MESHES,), "adapt"
    )
    materials: int | None = _option(
        None, Count("N", 16), "Materials", "The most materials. The others are merged into atlases",
        "adapting", (_MESHES,), "adapt",
    )
    texture_size: int | None = _option(
        None, Count("PX", 4096), "Texture Size", "The longest side of any image, in pixels",
        "adapting", (_MESHES,), "adapt"
    )
    textures: str = _option(
        "auto",
        Choice("MODE", (
            ("auto", "Automatic", "The smallest that still looks the same", 0),
            ("keep", "Keep", "Exactly as they are", 1),
            ("webp", "WebP", "Small, with transparency", 2),
            ("jpeg", "JPEG", "For programs that cannot read WebP", 3),
            ("ktx2", "KTX2", "A quarter of the GPU memory, in a .glb or .vrm", 5),
            ("none", "None", "Leave all images out", 4),
        )),
        "Textures", "How images are stored", "writing", (_MESHES,), "more",
    )
    max_size: int | str | None = _option(
        None, Size("BYTES"), "Largest File", "A size such as 200kB. The least visible loss that fits is found",
        "writing", (Scope.SIZED_OUTPUT,), "more",
    )
    lods: int = _option(
        1, Count("N", 8, most=8), "Levels of Detail",
        "Write this many files, each with half the triangles of the one before",
        "writing", (_MESHES,), "more",
    )
    preview: bool = _option(
        False, Switch(), "Video Preview", "Add a short video, so that file browsers show who is inside",
        "writing", (_AVATAR_FILE,), "more",
    )
    reader: str = _option(
        "auto",
        Choice("PROGRAM", (
            ("auto", "Automatic", "That of the world or the device, or else any", 0),
            ("any", "Any", "Requires no extension that the source did not", 1),
            ("web", "Web", "For three.js and Babylon.js, with their decoders for Draco and meshopt", 2),
            ("godot", "Godot", "For Godot 4", 3),
            ("unity", "Unity", "For glTFast, and as a VRM for UniVRM", 4),
            ("blender", "Blender", "For Blender 4.2 and newer", 5),
        )),
        "Reader", "The program that will open the file. The more it opens, the smaller the file",
        "writing", (Scope.GLTF_OUTPUT,), "format",
    )
    vrm_version: str | int = _option(
        "auto",
        Choice("0|1", (
            ("auto", "Automatic", "That of the source, or else 1.0", 0),
            ("0", "VRM 0.x", "For VSeeFace and other older apps", 1),
            ("1", "VRM 1.0", "The current version", 2),
        )),
        "VRM Version", "Which VRM to write; by default that of the source, or else 1", "writing", (_VRM,), "format",
    )
    author: str | None = _option(
        None, Text("NAME"), "Author", "Who made the avatar. It is added to any that the source names",
        "writing", (_VRM,), "format",
    )
    licence: tuple[str, ...] = _option(
        (), Names("TERM=VALUE"), "Licence",
        "VRM 1.0 terms, such as avatarPermission=everyone. A source's can only become stricter",
        "writing", (_VRM,), "format",
    )
    force: bool = _option(
        False, Switch(), "Force", "Replace a .blend, an input, or a file that is not Avaport's", "writing"
    )
    # fmt: on

    def __post_init__(self) -> None:
        for option in self.given():
            option.kind.check(getattr(self, option.name), option.name)
        if self.bake_normals and self.no_bake_normals:
            raise SettingsError("Normals cannot both be baked and not; give one of the two options.")
        if self.bake_deformation and self.no_bake_deformation:
            raise SettingsError("Deformation cannot both be baked and not; give one of the two options.")
        if self.bake_materials and self.no_bake_materials:
            raise SettingsError("Materials cannot both be baked and not; give one of the two options.")

    @property
    def tolerance_mm(self) -> float:
        return self.tolerance or DEFAULT_TOLERANCE_MM

    def given(self) -> list[Option]:
        return [option for option in OPTIONS.values() if getattr(self, option.name) != option.default]

    def without(self, options: Iterable[Option]) -> "Settings":
        return replace(self, **{option.name: option.default for option in options})

    @staticmethod
    def from_options(options: Mapping[str, Any]) -> "Settings":
        """An option that is None takes its default."""
        if unknown := options.keys() - OPTIONS.keys():
            raise SettingsError(f'There is no option "{min(unknown)}"; there are {", ".join(OPTIONS)}.')
        return Settings(
            **{name: _plain(value, OPTIONS[name].kind) for name, value in options.items() if value is not None}
        )


OPTIONS: dict[str, Option] = {
    each.name: replace(each.metadata["option"], name=each.name, default=each.default) for each in fields(Settings)
}


def options_of_stages(*stages: Stage) -> frozenset[str]:
    return frozenset(name for name, option in OPTIONS.items() if option.stage in stages)


EVERY_OPTION = frozenset(OPTIONS)
OPTIONS_OF_MADE_AVATARS = (options_of_stages("adapting", "writing") | {"tolerance"}) - {"protect", "frames"}
"""For an avatar that is read from no scene, and has no clips."""


def reader_in(table: Table) -> str:
    """The glTF reader that a profile or a world names; empty if it names none."""
    name: str = table.get("reader", str, "").lower()
    known = OPTIONS["reader"].kind.values[1:]  # type: ignore[attr-defined]
    if name and name not in known:
        raise table.fault("reader", f"must be one of {', '.join(known)}")
    return name


def _plain(value: Any, kind: Kind) -> Any:
    """Scripts also pass paths, NumPy's numbers, and names in any kind of collection."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(kind, KeyValues) and isinstance(value, Mapping):
        return tuple(f"{name}={number}" for name, number in value.items())
    if hasattr(value, "tolist"):
        value = value.tolist()
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(value) if is_collection else value


class Keywords(TypedDict, total=False):
    """The options as the API's keywords, for type checkers."""

    # Begin generated keywords
    tolerance: float | None
    object: str | None
    clips: Iterable[str] | None
    nla: bool | None
    bake_deformation: bool | None
    no_bake_deformation: bool | None
    bake_materials: bool | None
    no_bake_materials: bool | None
    run_scripts: bool | None
    marker_map: str | os.PathLike[str] | None
    subject: str | None
    bone_map: str | os.PathLike[str] | None
    name: str | None
    trim: Iterable[float] | str | None
    loop: bool | None
    fps: float | None
    profile: str | os.PathLike[str] | None
    triangles: int | str | None
    protect: str | None
    symmetry: bool | None
    bake_normals: bool | None
    no_bake_normals: bool | None
    remove_hidden: bool | None
    face: bool | None
    springs: bool | None
    drop_keys: Iterable[str] | None
    freeze_keys: Iterable[str] | Mapping[str, float] | None
    bones: int | None
    pin: Iterable[str] | None
    influences: int | None
    frames: int | str | None
    join: bool | None
    materials: int | None
    texture_size: int | None
    textures: str | None
    max_size: int | str | None
    lods: int | None
    preview: bool | None
    reader: str | None
    vrm_version: str | None
    author: str | None
    licence: Iterable[str] | None
    force: bool | None
    # End generated
