"""KHR_node_visibility: a node that is not visible hides its mesh and all below it. Its joints still work."""

import numpy as np

from ...animation.visibility import with_vanishing_mesh
from ...core.report import Report, listed
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from .channels import VISIBLE, Channel
from .nodes import Nodes


def shown_mesh_nodes(nodes: Nodes, animations: dict[str, list[Channel]], report: Report) -> list[int]:
    """Those of the scene that a viewer shows, at rest or in some clip."""
    keyed = _keyed_nodes(animations)
    never_shown = set(nodes.below(nodes.invisible - keyed))
    with_mesh = [node for node in nodes.order if nodes.entries[node].index("mesh", "meshes") is not None]
    in_scene = [node for node in with_mesh if node in nodes.in_scene]
    hidden = [nodes.name(node) for node in in_scene if node in never_shown]
    if hidden:
        report.warn(f"What the file hides was left out: {listed(hidden)}.")
    return [node for node in in_scene if node not in never_shown]


def with_keyed_visibility(
    avatar: Avatar, nodes: Nodes, mesh_nodes: list[int], animations: dict[str, list[Channel]], report: Report
) -> Avatar:
    """The avatar has a mesh for each of `mesh_nodes`, and a clip for each animation."""
    keyed = _keyed_nodes(animations)
    if not keyed:
        return avatar
    for index, node in enumerate(mesh_nodes):
        switches = nodes.above([node]) & keyed
        if switches & nodes.invisible:
            report.warn(f'"{nodes.name(node)}" is hidden until a clip shows it, and will be shown while none plays.')
        masks = []
        for clip, channels in zip(avatar.clips, animations.values(), strict=True):
            masks.append(_is_hidden(nodes, switches, channels, clip.frames / avatar.fps))
        avatar = with_vanishing_mesh(avatar, index, masks)
    return avatar


def _keyed_nodes(animations: dict[str, list[Channel]]) -> set[int]:
    return {channel.node for channels in animations.values() for channel in channels if channel.path == VISIBLE}


def _is_hidden(nodes: Nodes, switches: set[int], channels: list[Channel], seconds: Array) -> Array:
    """(F,) whether any of the nodes in `switches` is invisible at (F,) times of one animation."""
    channel_of = {channel.node: channel for channel in channels if channel.path == VISIBLE}
    is_hidden = np.zeros(len(seconds), bool)
    for node in switches:
        is_hidden |= channel_of[node].at(seconds)[:, 0] == 0 if node in channel_of else node in nodes.invisible
    return is_hidden
