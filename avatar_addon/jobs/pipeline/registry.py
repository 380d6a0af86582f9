"""Every format, stated once: its endings, its reader and writer, and what it can carry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.option_kinds import Scope
from ...core.options import Option, Settings
from ...core.report import Report, listed
from ...core.steps import Steps
from ...formats.bvh import reading as bvh_reading
from ...formats.collada import reading as collada_reading
from ...formats.gltf import document
from ...formats.gltf.terms import GLTF_ENDINGS, VRM_ENDING
from ...formats.x3d import appearance, hanim_reading, hanim_writing
from ...model.avatar import Avatar
from ...model.components.acting import Acting
from ...model.components.component import Component
from ...model.components.gaze import Gaze
from ...model.components.springs import Springs
from . import features, gltf_writers, readers, sidecars, writers
from .features import Feature
from .writers import Delivery

_EVERYTHING = frozenset[Feature | type[Component]]([*features.EVERY_FEATURE, Component])
_RIG_AND_MESHES = frozenset([features.MESHES, features.MORE_CLIPS, features.BONE_SCALE, features.SPACES_IN_NAMES])
_SHADING = frozenset([features.UNLIT, features.VERTEX_COLOURS, features.LATER_UV_MAPS])
_MOST_FILES_LISTED = 3


@dataclass(frozen=True, kw_only=True)
class Format:
    title: str
    purpose: str
    endings: tuple[str, ...]
    """All are read, and the first is written."""
    number: int
    """Blender saves a choice of format as this, so it never changes."""
    read: Callable[[Path, Settings, Report], Steps[Avatar]] | None = None
    load: Callable[[Path, Settings, Report], None] | None = None
    """It replaces Blender's open scene with the file. Where there is a `read` too, only `verify` uses this."""
    references: Callable[[Path], list[Path]] = lambda _path: []
    """The other files that one refers to, beside those that Blender knows of."""
    prepare: Callable[[Avatar, Settings, Report], Steps[Avatar]] | None = None
    """What the avatar must become before it is adapted."""
    write: Callable[[Avatar, Delivery], Steps[Avatar]] | None = None
    """It returns the avatar as the file has it."""
    carries: frozenset[Feature | type[Component]] = frozenset()
    is_avatar_file: bool = False
    """It has a sidecar, and states its tolerance."""
    holds_work: bool = False
    """People edit such files, so one is replaced only by force."""

    @property
    def name(self) -> str:
        return self.endings[0].removeprefix(".")

    @property
    def is_read_as_gltf(self) -> bool:
        return self.load is readers.load_gltf

    def has(self, scope: Scope) -> bool:
        is_gltf = self.write in {gltf_writers.write_glb, gltf_writers.write_vrm}
        return {
            Scope.SCENE_INPUT: bool(self.load),
            Scope.MARKER_INPUT: self.read is readers.read_c3d,
            Scope.MESH_OUTPUT: features.MESHES in self.carries,
            Scope.AVATAR_FILE_OUTPUT: self.is_avatar_file,
            Scope.GLTF_OUTPUT: is_gltf,
            Scope.SIZED_OUTPUT: is_gltf or self.is_avatar_file,
            Scope.VRM_OUTPUT: self.write is gltf_writers.write_vrm,
        }[scope]

    def holds(self, kind: type[Component]) -> bool:
        return any(isinstance(each, type) and issubclass(kind, each) for each in self.carries)

    def warn_of_losses(self, avatar: Avatar, report: Report) -> None:
        self._warn_of_lost_features(avatar, report)
        self._warn_of_lost_components(avatar, report)

    def _warn_of_lost_features(self, avatar: Avatar, report: Report) -> None:
        for feature in features.EVERY_FEATURE:
            is_part_of_greater_loss = feature.within is not None and feature.within not in self.carries
            if feature in self.carries or is_part_of_greater_loss:
                continue
            if names := feature.users(avatar):
                report.warn(feature.warning.format(format=self.title, names=listed(names)))

    def _warn_of_lost_components(self, avatar: Avatar, report: Report) -> None:
        lost = [each.title for each in avatar.components if each.title and not self.holds(type(each))]
        loses_meshes = avatar.meshes and features.MESHES not in self.carries
        if lost and not loses_meshes:
            remedy = " --springs bakes their swing into the clips." if Springs.title in lost and avatar.clips else ""
            report.warn(f"{self.title} cannot hold the avatar's {', '.join(lost)}.{remedy}")


def _sidecar_as_references(path: Path) -> list[Path]:
    sidecar = sidecars.find_beside(path)
    return [sidecar] if sidecar else []


FORMATS = (
    Format(
        title="Avaport",
        purpose="The smallest file, with a description beside it",
        endings=(".mp4",),
        number=0,
        read=readers.read_mp4,
        references=_sidecar_as_references,
        write=writers.write_mp4,
        carries=_EVERYTHING,
        is_avatar_file=True,
    ),
    Format(
        title="glTF",
        purpose="For the web and most engines",
        endings=GLTF_ENDINGS,
        number=1,
        read=readers.read_gltf,
        load=readers.load_gltf,
        references=document.references,
        write=gltf_writers.write_glb,
        carries=_RIG_AND_MESHES | _SHADING | {features.UNSHOWN_COLOURS, features.MIXED_PLACEMENTS, features.LICENCE},
    ),
    Format(
        title="VRM",
        purpose="For VTubing and social apps, with expressions, springs and toon shading",
        endings=(VRM_ENDING,),
        number=6,
        read=readers.read_gltf,
        load=readers.load_gltf,
        references=document.references,
        prepare=gltf_writers.prepare_vrm,
        write=gltf_writers.write_vrm,
        carries=_RIG_AND_MESHES | _SHADING | {features.MIXED_PLACEMENTS, features.TOON, features.LICENCE, Component},
    ),
    Format(
        title="VRM animation",
        purpose="One clip that any VRM can play",
        endings=(".vrma",),
        number=7,
        read=readers.read_gltf,
        references=document.references,
        write=gltf_writers.write_vrma,
        carries=frozenset([features.SPACES_IN_NAMES, Acting, Gaze]),
    ),
    Format(
        title="FBX",
        purpose="For Unity, VRChat and Unreal",
        endings=(".fbx",),
        number=2,
        load=readers.load_fbx,
        write=writers.write_fbx,
        carries=_RIG_AND_MESHES | {features.CLIPPED_IMAGES, features.UNSHOWN_COLOURS},
    ),
    Format(
        title="Blender",
        purpose="A clean file with only the avatar",
        endings=(".blend",),
        number=3,
        load=readers.load_blend,
        write=writers.write_blend,
        carries=_EVERYTHING,
        holds_work=True,
    ),
    Format(
        title="COLLADA",
        purpose="For Second Life's uploader, and older tools",
        endings=(".dae",),
        number=8,
        read=readers.plainly(collada_reading.read),
        load=readers.load_collada,
        references=collada_reading.references,
        write=writers.write_collada,
        carries=_RIG_AND_MESHES | {features.UNSHOWN_COLOURS},
    ),
    Format(
        title="X3D",
        purpose="An H-Anim humanoid",
        endings=(".x3d", ".x3dz", ".x3dv", ".x3dvz", ".wrl", ".wrz"),
        number=5,
        read=readers.plainly(hanim_reading.read),
        references=appearance.references,
        write=writers.plainly(hanim_writing.encode, hanim_reading.read),
        carries=_RIG_AND_MESHES | _SHADING | {features.CLIPPED_IMAGES, features.LICENCE},
    ),
    Format(
        title="BVH",
        purpose="The skeleton and one clip",
        endings=(".bvh",),
        number=4,
        read=readers.plainly(bvh_reading.read),
        load=readers.load_bvh,
        write=writers.write_bvh,
    ),
    Format(title="C3D", purpose="The markers of a motion capture", endings=(".c3d",), number=9, read=readers.read_c3d),
    Format(
        title="OBJ, PLY and STL",
        purpose="Bare meshes, to rig or to wear",
        endings=(".obj", ".ply", ".stl"),
        number=10,
        load=readers.load_mesh,
    ),
)
AVATAR_FILE = FORMATS[0]
READ = {ending: each for each in FORMATS for ending in each.endings}
READ_DIRECTLY = {ending: each for ending, each in READ.items() if each.read}
"""These leave Blender's open scene alone."""
WRITTEN = {each.endings[0]: each for each in FORMATS if each.write}


def format_of(path: Path) -> Format | None:
    """Only X3D may have .gz after its own ending."""
    ending = path.suffix.lower()
    if ending != ".gz":
        return READ.get(ending)
    inner = READ.get(Path(path.stem).suffix.lower())
    return inner if inner is READ[".x3d"] else None


def belongings(path: Path) -> list[Path]:
    """The other files that one refers to, beside those that Blender knows of. A file that is unreadable has none."""
    found = format_of(path)
    try:
        return found.references(path) if found else []
    except (AvaportError, ValueError):
        return []


def source_format(path: Path) -> Format:
    files.check_readable(path)
    found = format_of(path)
    if not found:
        raise AvaportError(f'"{path}" is of no type that Avaport reads; give one of {", ".join(READ)}.')
    return found


def target_format(path: Path) -> Format:
    found = WRITTEN.get(path.suffix.lower())
    if not found:
        raise SettingsError(f'"{path}" is of no type that Avaport writes; end it in one of {", ".join(WRITTEN)}.')
    return found


def holds_only_motion(target: Path) -> bool:
    return not target_format(target).has(Scope.MESH_OUTPUT)


def endings_with(scope: Scope) -> list[str]:
    formats = READ if scope.is_of_input else WRITTEN
    return [ending for ending, each in formats.items() if each.has(scope)]


def inapplicable(settings: Settings, paths: Sequence[Path], *, as_input: bool) -> dict[Option, str]:
    """The options that are given, and apply to none of these files; each with the reason."""
    formats = list(filter(None, map(format_of, paths)))
    if not formats:
        return {}
    reasons = {}
    for option in settings.given():
        for scope in option.scopes:
            if scope.is_of_input == as_input and not any(each.has(scope) for each in formats):
                reasons[option] = _why_inapplicable(option, scope, paths)
    return reasons


def _why_inapplicable(option: Option, scope: Scope, paths: Sequence[Path]) -> str:
    endings = ", ".join(endings_with(scope))
    names = listed((path.name for path in paths), _MOST_FILES_LISTED)
    return f"{option.label} ({option.flag}) applies only to {scope.value} ({endings}), not to {names}"


def refuse_inapplicable(settings: Settings, paths: Sequence[Path], *, as_input: bool) -> None:
    reasons = list(inapplicable(settings, paths, as_input=as_input).values())
    if reasons:
        raise SettingsError(f"{reasons[0]}; leave it out.")


def applicable(settings: Settings, source: Path) -> Settings:
    """For one of several inputs: without the options that are meant for the others."""
    return settings.without(inapplicable(settings, [source], as_input=True))
