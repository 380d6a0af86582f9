"""What a player must know of the clips before any sample: their listings, and the table of channels."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ....core.errors import require
from ....kernel.host import Answer, Kernel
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
    listings = configuration.listings
    groups = configuration.groups
    all_names = []
    for clip in listings:
        all_names.append(clip.name)
        all_names.extend(name for name, _, _ in clip.face_actions)
    answer = kernel.encode(
        "configuration",
        bones=bones,
        keys=len(configuration.moved_keys),
        moved_keys=configuration.moved_keys,
        names=names.encode_names(all_names),
        frame_counts=[len(clip.ticks) for clip in listings],
        ticks=np.concatenate([clip.ticks for clip in listings]),
        loops=[clip.loops for clip in listings],
        run_counts=[len(clip.runs) for clip in listings],
        runs=[run for clip in listings for run in clip.runs],
        opens=[opens for clip in listings for opens in clip.opens_sample],
        action_counts=[len(clip.face_actions) for clip in listings],
        action_ticks=[(start, end) for clip in listings for _, start, end in clip.face_actions],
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
    listings = _listings_in(found)
    require(len({clip.name for clip in listings}) == len(listings), "two clips have one name")
    return Configuration(found["moved_keys"].astype(bool).tolist(), listings, _groups_in(found))


def _listings_in(found: Answer) -> list[Listing]:
    count = len(found["loops"])
    ticks = np.split(found["ticks"].astype(np.int64), np.cumsum(found["frame_counts"]))
    run_ends = np.cumsum(found["run_counts"])
    runs = np.split(found["runs"], run_ends)
    opens_sample = np.split(found["opens"].astype(bool), run_ends)
    stepped = found["stepped"].reshape(count, -1).tolist()
    holders = found["holders"].reshape(count, -1).tolist()
    # Each clip's name is followed by those of its face actions.
    all_names = iter(names.decode_names(found["names"]))
    action_ticks = iter(found["action_ticks"].astype(np.int64).reshape(-1, 2).tolist())

    listings = []
    for clip in range(count):
        name = next(all_names)
        own_action_ticks = islice(action_ticks, found["action_counts"][clip])
        listing = Listing(
            name=name,
            ticks=ticks[clip],
            loops=bool(found["loops"][clip]),
            runs=runs[clip].tolist(),
            opens_sample=opens_sample[clip].tolist(),
            stepped=stepped[clip],
            holders=holders[clip],
            face_actions=[(next(all_names), start, end) for start, end in own_action_ticks],
        )
        listings.append(listing)
    return listings


def _groups_in(found: Answer) -> list[Group]:
    axes = found["axes"].reshape(-1, 3).tolist()
    rows = zip(found["parts"].tolist(), found["owners"].tolist(), axes, strict=True)
    return [Group(part, owner, axis=tuple(axis)) for part, owner, axis in rows]
