"""A capture of markers that are stuck on a humanoid, written by the c3d library."""

import io
import warnings

import c3d
import numpy as np

from avatar_addon.geometry import rotations
from avatar_addon.model.posing import skinning_matrices

_LEFT = {
    "ASI": ("hips", "leftUpperLeg", (0.035, -0.05, 0.085)),
    "PSI": ("hips", "leftUpperLeg", (-0.045, 0.12, 0.085)),
    "KNE": ("leftUpperLeg", "leftLowerLeg", (0.06, 0, 0)),
    "ANK": ("leftLowerLeg", "leftFoot", (0.04, 0, 0)),
    "HEE": ("leftFoot", "leftFoot", (0, 0.06, -0.03)),
    "TOE": ("leftFoot", "leftFoot", (0, -0.14, -0.03)),
    "SHO": ("chest", "leftUpperArm", (0, 0, 0.055)),
    "ELB": ("leftUpperArm", "leftLowerArm", (0, 0, 0.035)),
    "WRA": ("leftLowerArm", "leftHand", (0, -0.03, 0)),
    "WRB": ("leftLowerArm", "leftHand", (0, 0.03, 0)),
}
"""The bone that carries each, the joint that it is near, and its offset from there in a T-pose."""


def markers_on(avatar):
    """(F, 3) by label, in its first clip."""
    skeleton, found = avatar.skeleton, {}
    matrices = skinning_matrices(skeleton, avatar.clips[0])
    for side, sign in (("left", 1), ("right", -1)):
        for name, (carrier, near, offset) in _LEFT.items():
            carrier, near = (skeleton.names.index(each.replace("left", side)) for each in (carrier, near))
            place = skeleton.heads[near] + np.multiply(offset, (sign, 1, 1))
            found[side[0].upper() + name] = rotations.transform(matrices[:, carrier], place)
    return found


def c3d_of(markers, rate=30, unit="mm"):
    """NaN marks a frame on which a marker is not seen."""
    points = np.stack(list(markers.values()), axis=1) * {"mm": 1000, "m": 1}[unit]
    rows = np.zeros((*points.shape[:2], 5), np.float32)
    rows[..., :3], rows[..., 3] = np.nan_to_num(points), np.where(np.isnan(points[..., 0]), -1, 1)
    writer, file = c3d.Writer(point_rate=rate), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        writer.add_frames([(frame, np.zeros((0, 0))) for frame in rows])
        writer.set_point_labels(list(markers))
        writer.write(file)
    return file.getvalue().replace(b"mm", unit.ljust(2).encode(), 1)


def c3d_by_hand(markers, processor="Intel", reals=True, first_frame=1, rate=30):
    """What the library cannot write: DEC's and SGI's numbers, more than 255 points and more than 65,535 frames."""
    order = ">" if processor == "SGI" else "<"

    def words(*values):
        return (np.array(values, np.int64) % 65536).astype(f"{order}u2").tobytes()

    def floats(values):
        if processor == "DEC":
            return np.array(np.multiply(values, 4), "<f4").reshape(-1).view("<u2").reshape(-1, 2)[:, ::-1].tobytes()
        return np.array(values, f"{order}f4").tobytes()

    def record(group, name, body):
        return bytes([len(name), group % 256]) + name.encode() + words(len(body) + 3) + body + b"\0"

    millimetres = np.stack(list(markers.values()), axis=1) * 1000
    records = record(-1, "POINT", b"") + record(1, "LONG_FRAMES", bytes([4, 0]) + floats(len(millimetres)))
    for name, labels in (("LABELS", list(markers)[:255]), ("LABELS2", list(markers)[255:])):
        records += record(
            1, name, bytes([255, 2, 20, len(labels)]) + "".join(each.ljust(20) for each in labels).encode()
        )
    blocks = len(records) // 512 + 2
    parameters = bytes([1, 80, blocks, {"Intel": 84, "DEC": 85, "SGI": 86}[processor]]) + records
    last_frame = min(first_frame + len(millimetres) - 1, 65535)
    header = bytes([2, 80]) + words(len(markers), 0, first_frame, last_frame, 0)
    header += floats(-1 if reals else 0.25) + words(blocks + 2, 0) + floats(rate)
    rows = np.pad(millimetres, ((0, 0), (0, 0), (0, 1)))
    frames = floats(rows) if reals else (4 * rows).round().astype(f"{order}i2").tobytes()
    return header.ljust(512, b"\0") + parameters.ljust(512 * blocks, b"\0") + frames
