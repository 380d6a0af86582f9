"""What a player must know of the clips before any sample: their listings, and the table of channels."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ....core.errors import require
from ....kernel.host import Kernel
from .. import names
from .channels import MOST_LINKS, Group
from .schedule import Listing


@dataclass(frozen=True)
class Configuration:
    moved_keys: list[bool]
    """For all meshes' keys, end to end."""
    listings: list[Listing]
    groups: list[Group]


def encode_configuration(kernel: Kernel, bones: int, configuration: Configuration) -> bytes:
    listings, groups = configuration.listings, configuration.groups
    answer = kernel.encode(
        "configuration",
        bones=bones,
        keys=len(configuration.moved_keys),
        moved_keys=configuration.moved_keys,
        names=names.joined(name for clip in listings for name in (clip.name, *(a[0] for a in clip.face_actions))),
        frame_counts=[len(clip.ticks) for clip in listings],
        ticks=np.concatenate([clip.ticks for clip in listings]),
        loops=[clip.loops for clip in listings],
        run_counts=[len(clip.runs) for clip in listings],
        runs=[run for clip in listings for run in clip.runs],
        opens=[opens for clip in listings for opens in clip.opens_sample],
        action_counts=[len(clip.face_actions) for clip in listings],
        action_ticks=[action[1:] for clip in listings for action in clip.face_actions],
        holders=[clip.holders for clip in listings],
        stepped=[clip.stepped for clip in listings],
        parts=[group.part for group in groups],
        owners=[group.owner for group in groups],
        axes=[group.axis for group in groups],
        grades=[grade for group in groups for grade in group.grades],
        links=np.vstack([np.zeros((0, MOST_LINKS, 2)), *(group.links for group in groups)]),
    )
    return answer["stream"].tobytes()


def decode_configuration(kernel: Kernel, stream: bytes, bones: int, keys: int) -> Configuration:
    """Its groups lack their grades and links, which only the kernel needs."""
    found = kernel.decode("configuration", stream, bones=bones, keys=keys)
    count, spelt = len(found["loops"]), iter(names.parted(found["names"]))
    ticks = np.split(found["ticks"].astype(np.int64), np.cumsum(found["frame_counts"]))
    runs, opens = (np.split(found[name], np.cumsum(found["run_counts"])) for name in ("runs", "opens"))
    stepped, holders = (found[name].reshape(count, -1).tolist() for name in ("stepped", "holders"))
    ends = iter(found["action_ticks"].astype(np.int64).reshape(-1, 2).tolist())
    listings = [
        Listing(
            name=next(spelt),
            ticks=ticks[clip],
            loops=bool(found["loops"][clip]),
            runs=runs[clip].tolist(),
            opens_sample=opens[clip].astype(bool).tolist(),
            stepped=stepped[clip],
            holders=holders[clip],
            face_actions=[(next(spelt), first, last) for first, last in islice(ends, found["action_counts"][clip])],
        )
        for clip in range(count)
    ]
    require(len({clip.name for clip in listings}) == count, "two clips have one name")
    rows = zip(found["parts"].tolist(), found["owners"].tolist(), found["axes"].reshape(-1, 3).tolist(), strict=True)
    groups = [Group(part, owner, axis=tuple(axis)) for part, owner, axis in rows]
    return Configuration(found["moved_keys"].astype(bool).tolist(), listings, groups)
