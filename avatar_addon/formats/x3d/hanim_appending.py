"""Add clips to someone's own H-Anim document, and leave the rest of it as it is."""

from collections.abc import Sequence
from io import BytesIO
from itertools import count
from pathlib import Path

import numpy as np
from lxml import etree

from ...geometry import rotations
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.posing import skinning_matrices
from ..xml_text import escape, local_name
from .document import Document, contents_of
from .fields import add, add_notes, axis_angles, token, vector
from .hanim_reading import bones_in


def appended(path: Path, avatar: Avatar, clips: Sequence[Clip]) -> bytes | None:
    """`avatar` was read from `path`. None if the document cannot take these clips as it stands."""
    document = Document(path)
    bones = bones_in(document)
    if not document.is_xml or len(bones) > len(avatar.skeleton) or any(clip.shapes for clip in clips):
        return None
    parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False, huge_tree=True)
    tree = etree.parse(BytesIO(contents_of(path)), parser)
    elements = list(tree.getroot().iter("{*}*"))
    taken, scene = {node.get("DEF", "") for node in elements}, next(n for n in elements if local_name(n.tag) == "Scene")

    def free(name: str) -> str:
        taken.add(
            name := next(n for number in count() if (n := token(name) + f"_{number}" * bool(number)) not in taken)
        )
        return name

    joints = {
        node.get("name"): node for node in elements if local_name(node.tag) == "HAnimJoint" and not node.get("USE")
    }
    for joint in (bone.node for bone in bones if not bone.node.get("DEF")):
        if not joint.get("name") or (own := joints.get(joint.get("name"))) is None:
            return None
        for node in (joint, own):
            node.set("DEF", joint.get("DEF") or free("hanim_" + joint.get("name", "")))
    is_playing = any(local_name(node.tag) in {"TimeSensor", "HAnimMotion"} for node in elements)
    for number, clip in enumerate(clips):
        group, clock = add(scene, "Group"), free("clip_" + clip.name)
        sensor = add(
            group,
            "TimeSensor",
            DEF=clock,
            description=escape(clip.name),
            cycleInterval=(clip.span or 1) / avatar.fps,
            loop=True,
            enabled=not (number or is_playing),
        )
        add_notes(sensor, name=clip.name, frames=clip.frames)
        skinning, routes = skinning_matrices(avatar.skeleton, clip), []
        for index, bone in enumerate(bones):
            carrier = rotations.invert(skinning[:, bone.parent]) if bone.parent >= 0 else np.eye(4)
            local = np.linalg.inv(bone.above) @ carrier @ skinning[:, index] @ bone.above @ bone.local
            centre, (moved, _, _) = vector(bone.node, "center", 0, 0, 0), document.pose(bone.node)
            turns = axis_angles(rotations.from_matrix(rotations.nearest_rotation(local[:, :3, :3]))) / (
                1,
                1,
                1,
                document.radian,
            )
            tracks, shifts = (
                [("OrientationInterpolator", "rotation", turns)],
                rotations.transform(local, centre) - centre,
            )
            tracks += [("PositionInterpolator", "translation", shifts)] * (not np.allclose(shifts, moved, atol=1e-6))
            for tag, name, values in tracks:
                routes.append((free(f"{clock}_{bone.name}_{name}"), bone.node.get("DEF"), name))
                add(
                    group,
                    tag,
                    DEF=routes[-1][0],
                    key=(clip.frames - clip.frames[0]) / (clip.span or 1),
                    keyValue=values,
                )
        for track, target, name in routes:
            add(group, "ROUTE", fromNode=clock, fromField="fraction_changed", toNode=track, toField="set_fraction")
            add(group, "ROUTE", fromNode=track, fromField="value_changed", toNode=target, toField="set_" + name)
        etree.indent(group, " ", level=2)
        group.tail = "\n"
    return etree.tostring(tree, xml_declaration=True, encoding="UTF-8") + b"\n"
