"""Find the chains of bones that should swing: by their names, or as lines of bones that stand off from a humanoid."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.polylines import from_segments
from ...humanoid.measuring import FEET, HANDS, HEAD, MOSTLY
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.recognition.tree import Tree
from ...humanoid.roles import LEG, SIDES, parent_among
from ...model.avatar import Avatar
from ...model.components.constraints import Constraints
from ...model.components.springs import Springs
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ...model.skeleton import is_socket
from . import naming
from .naming import Kind

# As shares of the avatar's size.
_SHORTEST_BONE = 0.002
_SHORTEST_CHAIN = 0.015
_SHORTEST_EAR = 0.045  # a face rig has bones for a person's ears
_SHORTEST_NAMELESS = 0.06
_LEAST_STAND_OFF = 0.035  # of a nameless chain's tip, from the body's bones

_MOST_FORWARD_COSINE = 0.6  # tongues, jaws and breasts point forward
_MOST_SIDEWAYS_COSINE = 0.8  # wings and further arms point sideways
_HANGING_COSINE = 0.6
_TIP_PERCENTILE = 95
_WIG_SPREAD = 0.6  # skin whose directions from the head's middle have a shorter mean lies all round it


@dataclass(frozen=True)
class Strand:
    """A chain that has no settings yet."""

    kind: Kind
    bones: tuple[str, ...]
    tip: Array
    """(3,) where the last bone ends."""
    tail: str = ""
    """A bone that marks that spot."""


def find_strands(avatar: Avatar, humanoid: Humanoid | None) -> list[Strand]:
    """Those that move skin, and neither swing nor are constrained yet. Without a humanoid, only names count."""
    skeleton = avatar.skeleton
    if not len(skeleton) or not avatar.meshes:
        return []
    tree = Tree(avatar)
    mesh = concatenate(avatar.meshes)
    is_free = _free_bones(avatar, humanoid) & tree.live & tree.mass.any()
    strands = []
    kinds: dict[int, Kind | None] = {}  # what each bone passes on to those below it
    for bone in np.flatnonzero(is_free).tolist():
        name = skeleton.names[bone]
        if bone in kinds:
            continue
        kind = naming.kind_of(name) or kinds.get(int(skeleton.parents[bone]))
        kinds[bone] = kind
        line = tree.chain(bone)
        is_hub = len(tree.children(bone)) > 1
        if is_hub or not is_free[line].all():
            continue
        points, tail = _points(tree, mesh, line)
        lengths = length(np.diff(points, axis=0))
        if not kind and humanoid and lengths.sum() > _SHORTEST_NAMELESS * avatar.size:
            kind = _kind_by_shape(humanoid, tree, line, points)
        if not kind or lengths.sum() < (_SHORTEST_EAR if kind == "ear" else _SHORTEST_CHAIN) * avatar.size:
            continue
        kinds[bone] = kind
        if lengths[0] < _SHORTEST_BONE * avatar.size or (humanoid and _is_whole_wig(humanoid, mesh, bone)):
            continue
        kinds |= dict.fromkeys(line, kind)
        joints = np.array(line)[lengths >= _SHORTEST_BONE * avatar.size]
        strands.append(Strand(kind, tuple(skeleton.names[each] for each in joints), points[-1], tail))
    return strands


def swinging_bones(avatar: Avatar, strands: list[Strand]) -> Array:
    """(B,) those of its springs and of these strands, and all below them."""
    skeleton = avatar.skeleton
    tops = [chain.joints[0].bone for chain in avatar.component(Springs).chains]
    tops += [strand.bones[0] for strand in strands]
    swings = np.zeros(len(skeleton), bool)
    for name in tops:
        swings[skeleton.subtree(skeleton.names.index(name))] = True
    return swings


def _free_bones(avatar: Avatar, humanoid: Humanoid | None) -> Array:
    """(B,) those that carry nothing of the body, and that nothing else drives."""
    skeleton = avatar.skeleton
    driven = {joint.bone for chain in avatar.component(Springs).chains for joint in chain.joints}
    driven |= {each.bone for each in avatar.component(Constraints).items}
    taken = [bone for bone, name in enumerate(skeleton.names) if name in driven or name in avatar.roles.values()]
    taken += humanoid.roles.values() if humanoid else []
    is_free = ~swinging_bones(avatar, [])
    for bone in taken:
        is_free[[bone, *skeleton.ancestors(bone)]] = False
    return is_free & (skeleton.parents >= 0)


def _points(tree: Tree, mesh: Mesh, line: list[int]) -> tuple[Array, str]:
    """(N + 1, 3) the heads of a line of N bones, and its tip. Also the name of the bone at the tip, if any."""
    skeleton = tree.skeleton
    last = line[-1]
    head = skeleton.heads[last]
    shares = mesh.skin.share_on((last,))
    spokes = mesh.positions[shares >= MOSTLY * shares.max()] - head
    direction = unit(spokes.mean(axis=0))
    reach = np.percentile(spokes @ direction, _TIP_PERCENTILE)
    for end in skeleton.children[last]:
        to_end = skeleton.heads[end] - head
        is_skin_faint = shares.max() < MOSTLY  # it then says little about where the bone points
        if to_end @ direction > reach / 2 or (is_skin_faint and to_end.any()):
            return skeleton.heads[[*line, end]], skeleton.names[end]
    return np.vstack([skeleton.heads[line], head + reach * direction]), ""


def _kind_by_shape(humanoid: Humanoid, tree: Tree, line: list[int], points: Array) -> Kind | None:
    """For a line of bones whose names do not say that they swing. `points` are its heads and its tip."""
    skeleton = tree.skeleton
    top = line[0]
    above = skeleton.ancestors(top)
    body = [each for each in above if each in humanoid.roles.values()]
    if not body or np.count_nonzero(tree.mass[line]) < 2 or humanoid.region(*HANDS, *FEET)[top]:
        return None
    names = [skeleton.names[each] for each in (*line, *above[: above.index(body[0])])]
    if any(naming.is_rigid(name) or is_socket(name) for name in names):
        return None
    if any(naming.is_of_the_body(skeleton.names[each]) for each in line):
        return None
    stand_off = length(from_segments(points[-1], *bone_segments(humanoid)[1:])).min()
    left, back, up = unit(points[-1] - points[0]) @ humanoid.axes
    if stand_off < _LEAST_STAND_OFF * humanoid.avatar.size or -back > _MOST_FORWARD_COSINE:
        return None
    if humanoid.region(*HEAD)[top]:
        return "ear" if up > _HANGING_COSINE else "hair"
    if abs(left) > _MOST_SIDEWAYS_COSINE:
        return None
    if humanoid.region("hips", "spine", *(side + part for side in SIDES for part in LEG))[top]:
        return "skirt" if -up > _HANGING_COSINE else "tail"
    return "ribbon" if -up > _HANGING_COSINE else None


def bone_segments(humanoid: Humanoid) -> tuple[list[str], Array, Array]:
    """From each joint that has a role to each next one: the role at the start, and the (S, 3) starts and ends."""
    pairs = [(above, role) for role in humanoid.roles if (above := parent_among(role, humanoid.roles))]
    starts, ends = np.array([(humanoid.at(above), humanoid.at(role)) for above, role in pairs]).swapaxes(0, 1)
    return [above for above, _ in pairs], starts, ends


def _is_whole_wig(humanoid: Humanoid, mesh: Mesh, bone: int) -> bool:
    """Whether the bone's own skin lies all round the skull, on which it must stay."""
    own = mesh.positions[mesh.skin.share_on((bone,)) > MOSTLY]
    skull = mesh.positions[mesh.skin.share_on((humanoid.roles["head"],)) > MOSTLY]
    if not len(own) or not len(skull):
        return False
    middle = (skull.min(axis=0) + skull.max(axis=0)) / 2
    return bool(length(unit(own - middle).mean(axis=0)) < _WIG_SPREAD)
