"""From a folder of scans to a closed surface, and the colours for it. Lengths are metres."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d

from ...core.errors import AvaportError
from ...core.report import Report, listed
from ...core.steps import Progress, part
from ...geometry import raster
from ...geometry.arrays import Array, components, dot, spread, unit
from ...geometry.closing import closed_surface
from ...geometry.surface import Spots
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Image, Map, Material, to_bytes
from ...model.mesh import Mesh
from ...rendering import rasteriser, sampling
from ...rendering.unwrapping import repack
from . import aligning, layouts
from .cutting_out import person_in
from .sway import without_sway
from .views import Index, View, joined

_LEAST_VIEWS = 3
_MOST_VIEWS = 32  # since every pair is matched
_TOO_FEW_POINTS = 100
_WIDEST_GAP_DEGREES = 100
_DONE_AFTER_READING = 0.3
_DONE_AFTER_ALIGNING = 0.85

_GRAZING_COSINE = 0.3
_FLOOR_PERCENTILE = 0.1
_FEET_HEIGHT_M = 0.06
_FEET_LEAST_NORMAL_Z = -0.3
_SOLE_INSET_M = 0.008
_POISSON_DEPTH = 8  # of its octree
_POISSON_SCALE = 1.15  # of its cube against the points' box
_SMOOTHING_ROUNDS = 4
_UNDER_FLOOR_SQUASH = 0.02  # not 0, so that no triangle collapses

_TEXTURE_SIDE = 1024
_UV_MARGIN_TEXELS = 2
_HEAD_SHARE = 0.15  # of the height
_HEAD_DENSITY = 1.5
_TEXELS_AT_ONCE = 100_000
_BLENDED_POINTS = 10
_LEAST_FACING = 0.05
_FACING_POWER = 6
_NEAREST_M = 0.002  # it bounds the weight of a point that lies on the texel


def aligned_views(folder: Path, report: Report, progress: Progress) -> tuple[list[View], list[View]]:
    """Those for the shape, and those with every point for the colours."""
    readers = list(layouts.readers_in(folder).items())
    if len(readers) < _LEAST_VIEWS:
        raise AvaportError(
            f'"{folder}" holds {len(readers)} views. Give at least {_LEAST_VIEWS} from all round the person: a "depth" '
            'and a "color" folder, a "depth.txt" and an "rgb.txt", or point clouds.'
        )
    chosen = dict(readers[index] for index in spread(len(readers), _MOST_VIEWS))
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        denoised, whole, failures = _people_in(list(chosen.values()), part(progress, 0, _DONE_AFTER_READING))
        if len(denoised) < _LEAST_VIEWS:
            no_person = f'No person is found in "{folder}"; check the depth\'s units and the intrinsics.'
            raise AvaportError(failures[0] if failures else no_person)
        poses = aligning.poses_of(denoised, part(progress, _DONE_AFTER_READING, _DONE_AFTER_ALIGNING))
    if len(poses) < _LEAST_VIEWS:
        raise AvaportError(
            f'The views in "{folder}" do not fit together; take one every 25 degrees, of a person who keeps still.'
        )
    denoised = [denoised[index].moved(pose) for index, pose in poses.items()]
    whole = [whole[index].moved(pose) for index, pose in poses.items()]

    for message in failures:
        report.warn(message)
    _warn_of_gaps(list(chosen), denoised, report)
    report.findings["Scan"] = {"Views found": str(len(readers)), "Views used": str(len(denoised))}
    return without_sway(denoised, whole, part(progress, _DONE_AFTER_ALIGNING, 1))


def _people_in(readers: list[Callable[[], View]], progress: Progress) -> tuple[list[View], list[View], list[str]]:
    """`person_in` for the views that show one, and the messages of those that cannot be read."""
    denoised = []
    whole = []
    failures = []
    for number, read in enumerate(readers):
        progress(number / len(readers))
        try:
            person = person_in(read())
        except AvaportError as error:
            failures.append(str(error))
            continue
        if person and len(person[0].points) > _TOO_FEW_POINTS:
            denoised.append(person[0])
            whole.append(person[1])
    return denoised, whole, failures


def _warn_of_gaps(names: list[str], aligned: list[View], report: Report) -> None:
    used = {view.name for view in aligned}
    left_out = [name for name in names if name not in used]
    if left_out:
        report.warn(f"These views could not be aligned, and are left out: {listed(left_out, _MOST_VIEWS)}.")
    gap = aligning.widest_gap(aligned)
    if gap > _WIDEST_GAP_DEGREES:
        report.warn(f"No view covers {gap:.0f} degrees round the person, so that side is guessed; add views of it.")


def surface_of(views: list[View], name: str) -> Avatar:
    """The largest piece of their Poisson reconstruction, smoothed, and flat under the feet."""
    everything = joined([view.take(view.facing > _GRAZING_COSINE) for view in views])
    floor = min(0.0, float(np.percentile(everything.points[:, 2], _FLOOR_PERCENTILE)))
    cloud = joined([everything, _soles(everything, floor)]).cloud()
    closed, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        cloud, _POISSON_DEPTH, scale=_POISSON_SCALE, n_threads=1
    )
    triangles = np.array(closed.triangles, np.int64)
    labels = components(len(closed.vertices), triangles[:, :2].ravel(), triangles[:, 1:].ravel())
    pieces = labels[triangles[:, 0]]

    points = np.array(closed.filter_smooth_taubin(_SMOOTHING_ROUNDS).vertices)
    heights = points[:, 2] - floor
    points[:, 2] = np.maximum(heights, _UNDER_FLOOR_SQUASH * heights) + floor
    mesh = Mesh.smooth("Body", points, triangles[pieces == np.bincount(pieces).argmax()], slots=(0,))
    material = Material("Scan", roughness=0.85, specular=0.2)
    return Avatar(name, meshes=(mesh.without_loose_vertices(),), materials=(material,))


def _soles(body: View, floor: float) -> View:
    """The feet's points, laid on the floor and facing down, since no camera sees the soles."""
    feet = body.take((body.points[:, 2] < floor + _FEET_HEIGHT_M) & (body.normals[:, 2] > _FEET_LEAST_NORMAL_Z))
    points = feet.points - _SOLE_INSET_M * feet.normals
    points[:, 2] = floor
    return replace(feet, points=points, normals=np.tile([0, 0, -1.0], (len(points), 1)))


def _closed(mesh: Mesh) -> Mesh:
    """Poisson's surface has edges with four faces where two sheets touch, and simplifying may tear it open there."""
    points, triangles = closed_surface(mesh.positions, mesh.corners.reshape(-1, 3))
    return Mesh.smooth(mesh.name, points, triangles, slots=(0,))


def painted(avatar: Avatar, views: list[View], progress: Progress) -> Avatar:
    """Closed, with UVs, of which the head gets more than its share, and a texture from the views."""
    mesh = _closed(avatar.meshes[0])
    neck = avatar.bounds[1, 2] - _HEAD_SHARE * np.ptp(avatar.bounds[:, 2])
    on_head = mesh.positions[mesh.corners[::3], 2] > neck
    uvs = repack(mesh, np.where(on_head, _HEAD_DENSITY, 1), _UV_MARGIN_TEXELS / _TEXTURE_SIDE)
    data = pictures.encode_png(_texture(mesh, uvs, views, progress))
    return replace(
        avatar,
        meshes=(replace(mesh, uv_maps={"UVMap": uvs}),),
        materials=(replace(avatar.materials[0], maps={"colour": Map(0)}),),
        images=(Image("Scan", data, "image/png", (_TEXTURE_SIDE, _TEXTURE_SIDE)),),
        changes=(),
        source_size=None,
    )


def _texture(mesh: Mesh, uvs: Array, views: list[View], progress: Progress) -> Array:
    """(H, W, 4) bytes on (C, 2) UVs.

    Each texel is a blend of the nearest points, in which those count most whose camera looked straight at it.
    """
    side = _TEXTURE_SIDE
    everything = joined(views)
    index = Index(everything.points)
    to_cameras = np.concatenate([unit(view.eye - view.points) for view in views])
    triangles, texels, barycentric = rasteriser.fragments(uvs.reshape(-1, 3, 2) * side, side, side)
    pixels = np.full((side**2, 4), 255, np.uint8)
    for first in range(0, len(texels), _TEXELS_AT_ONCE):
        progress(first / len(texels))
        batch = slice(first, first + _TEXELS_AT_ONCE)
        spots = Spots(triangles[batch], barycentric[batch])
        points = sampling.at_spots(mesh.positions[mesh.corners], spots)
        normals = sampling.at_spots(mesh.normals, spots)
        rows, gaps = index.neighbours(points, _BLENDED_POINTS)
        facing = dot(to_cameras[rows], normals[:, None]).clip(_LEAST_FACING)
        weights = (facing**_FACING_POWER / (gaps + _NEAREST_M) ** 2)[..., None]
        colours = (everything.colours[rows] * weights).sum(axis=1) / weights.sum(axis=1)
        pixels[texels[batch], :3] = to_bytes(colours)
    is_painted = np.bincount(texels, minlength=side**2) > 0
    return raster.bled(pixels.reshape(side, side, 4), is_painted.reshape(side, side))
