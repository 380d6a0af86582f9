"""What `check --world` tests in a glTF or a VRM itself, for the programs that go by more than its bones' names."""

from collections.abc import Iterator
from pathlib import Path

from ...core import files
from ...core.report import listed
from ...formats.gltf import glb
from ...formats.gltf.reader_profiles import DRACO, KTX2, MESHOPT_NAMES
from ...formats.gltf.terms import GLTF_ENDINGS
from ...humanoid.body import Body
from ...humanoid.labels import RESTING
from ...humanoid.mixes import term_of
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ...model.components.expressions import Expressions
from ...teleport.worlds.checking import limb_faults
from ...teleport.worlds.definitions import World

_NEED_A_DECODER = {DRACO, KTX2, *MESHOPT_NAMES}
_SAME_SCALE = 1e-3


def armature_faults(source: Path, world: World) -> Iterator[tuple[str, str]]:
    """For a world that loads a glTF with no decoders, and looks only below the armature's node."""
    if source.suffix.lower() not in GLTF_ENDINGS:
        yield "Format", "it takes only a .glb or a .gltf"
        return
    root = glb.root_of(files.read_bytes(source))
    if coded := sorted(_NEED_A_DECODER.intersection(root.get("extensionsRequired") or ())):
        yield "Extensions", f"it has no decoder for {listed(coded)}"
    nodes = root.get("nodes") or []
    below = [index for index, node in enumerate(nodes) if node.get("name") == world.armature][:1]
    if not below:
        yield "Armature", f'no node is called "{world.armature}"'
        return
    if any(abs(scale - 1) > _SAME_SCALE for scale in nodes[below[0]].get("scale") or ()):
        yield "Scale", f'"{world.armature}" has one, which would be dropped'
    for index in below:  # it grows on the way
        below.extend(nodes[index].get("children") or ())
    if outside := [str(node.get("name")) for index, node in enumerate(nodes) if "mesh" in node and index not in below]:
        yield "Armature", f'{listed(outside)} do not hang from "{world.armature}"'


def goes_by_roles(world: World) -> bool:
    """Whether it is VRM's, whose apps find a .vrm's bones and expressions by its tables."""
    return all(role == name for role, name in world.bones.items())


def vrm_faults(avatar: Avatar, world: World) -> Iterator[tuple[str, str]]:
    """What keeps a .vrma from playing as it was made."""
    if lacking := [role for role in world.required if role not in avatar.roles]:
        yield "Bones", f"it lacks {listed(lacking)}, whose turns three-vrm drops"
    yield from limb_faults(Body(require_humanoid(avatar)))


def lacking_presets(avatar: Avatar, world: World) -> list[str]:
    expressions = avatar.component(Expressions).items
    working = {term_of(each.name) for each in expressions if each.keys or each.colours or each.textures}
    return [name for term, name in world.face.items() if term not in working and term not in RESTING]
