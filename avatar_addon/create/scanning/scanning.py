"""From a folder of scans to a closed surface, and the colours for it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d

from ...core.errors import AvaportError
from ...core.report import Report, listed
from ...core.steps import Progress, part
from ...geometry import raster
from ...geometry.arrays import components, dot, number_rows, spread, sum_by, unit
from ...geometry.surface import Spots
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Image, Map, Material, to_bytes
from ...model.mesh import Mesh
from ...rendering import rasteriser, sampling
from ...rendering.unwrapping import repack
from . import aligning, layouts
from .cutting_out import person_in
from .views import Index, View, joined

_MOST_VIEWS, _LEAST_VIEWS, _WIDEST_GAP = 32, 3, 100
_SIDE, _TEXELS_AT_ONCE = 1024, 100_000


def aligned_views(folder: Path, report: Report, progress: Progress) -> tuple[list[View], list[View]]:
    """Those for the shape, and those with every point for the colours."""
    readers, found, unreadable = list(layouts.readers_in(folder).items()), [], []
    if len(readers) < _LEAST_VIEWS:
        raise AvaportError(
            f'"{folder}" holds {len(readers)} views. Give at least {_LEAST_VIEWS} from all round the person: a "depth" '
            'and a "color" folder, a "depth.txt" and an "rgb.txt", or point clouds.'
        )
    chosen = [readers[index] for index in spread(len(readers), _MOST_VIEWS)]
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        for number, (_, read) in enumerate(chosen):
            progress(0.3 * number / len(chosen))
            try:
                found += [pair] if (pair := person_in(read())) and len(pair[0].points) > 100 else []
            except AvaportError as error:
                unreadable.append(str(error))
        if len(found) < _LEAST_VIEWS:
            raise AvaportError(
                unreadable[0]
                if unreadable
                else f'No person is found in "{folder}"; check the depth\'s units and the intrinsics.'
            )
        poses = aligning.poses_of([calm for calm, _ in found], part(progress, 0.3, 0.85))
    if len(poses) < _LEAST_VIEWS:
        raise AvaportError(
            f'The views in "{folder}" do not fit together; take one every 25 degrees, of a person who keeps still.'
        )
    calm, full = ([found[index][kind].moved(pose) for index, pose in poses.items()] for kind in (0, 1))
    for message in unreadable:
        report.warn(message)
    if left_out := [name for name, _ in chosen if name not in {view.name for view in calm}]:
        report.warn(f"These views could not be aligned, and are left out: {listed(left_out, _MOST_VIEWS)}.")
    if (gap := aligning.widest_gap(calm)) > _WIDEST_GAP:
        report.warn(f"No view covers {gap:.0f} degrees round the person, so that side is guessed; add views of it.")
    report.findings["Scan"] = {"Views found": str(len(readers)), "Views used": str(len(calm))}
    return aligning.without_sway(calm, full, part(progress, 0.85, 1))


def surface_of(views: list[View], name: str) -> Avatar:
    everything = joined([view.take(view.facing > 0.3) for view in views])
    floor = min(0.0, float(np.percentile(everything.points[:, 2], 0.1)))
    feet = everything.take((everything.points[:, 2] < floor + 0.06) & (everything.normals[:, 2] > -0.3))
    inwards = feet.points - 0.008 * feet.normals
    soles = replace(
        feet, points=inwards * (1, 1, 0) + (0, 0, floor), normals=0 * feet.normals - (0, 0, 1)
    )  # no camera sees them
    closed, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        joined([everything, soles]).cloud(), 8, scale=1.15, n_threads=1
    )
    points, triangles = np.array(closed.vertices), np.array(closed.triangles, np.int64)
    pieces = components(len(points), triangles[:, :2].ravel(), triangles[:, 1:].ravel())[triangles[:, 0]]
    points = np.array(closed.filter_smooth_taubin(4).vertices) - (0, 0, floor)
    points[:, 2] = np.maximum(points[:, 2], 0.02 * points[:, 2]) + floor
    mesh = Mesh.smooth("Body", points, triangles[pieces == np.bincount(pieces).argmax()], slots=(0,))
    return Avatar(
        name, meshes=(mesh.without_loose_vertices(),), materials=(Material("Scan", roughness=0.85, specular=0.2),)
    )


def _closed(mesh: Mesh) -> Mesh:
    """Each pinhole gets a fan."""
    edges = np.column_stack([mesh.corners, mesh.corners[mesh.polygons.following]])
    pairs = number_rows(np.sort(edges))[0]
    if not len(rim := edges[np.bincount(pairs)[pairs] == 1]):
        return mesh
    holes, first = number_rows(components(len(mesh.positions), *rim.T)[rim[:, :1]])
    middles = sum_by(holes, mesh.positions[rim[:, 0]], len(first)) / np.bincount(holes)[:, None]
    fans = np.column_stack([rim[:, ::-1], holes + len(mesh.positions)])
    return Mesh.smooth(
        mesh.name, np.vstack([mesh.positions, middles]), np.vstack([mesh.corners.reshape(-1, 3), fans]), slots=(0,)
    )


def painted(avatar: Avatar, views: list[View], progress: Progress) -> Avatar:
    """Each texel is a blend of the nearest points, in which those count most whose camera looked straight at it."""
    mesh, everything = _closed(avatar.meshes[0]), joined(views)
    ways = np.concatenate([unit(view.eye - view.points) for view in views])
    on_head = mesh.positions[mesh.corners[::3], 2] > avatar.bounds[1, 2] - 0.15 * np.ptp(avatar.bounds[:, 2])
    uvs, index = repack(mesh, 1 + 0.5 * on_head, 2 / _SIDE), Index(everything.points)
    triangles, texels, shares = rasteriser.fragments(uvs.reshape(-1, 3, 2) * _SIDE, _SIDE, _SIDE)
    pixels, known = np.full((_SIDE**2, 4), 255, np.uint8), np.bincount(texels, minlength=_SIDE**2) > 0
    for first in range(0, len(texels), _TEXELS_AT_ONCE):
        progress(first / len(texels))
        own = slice(first, first + _TEXELS_AT_ONCE)
        points, normals = (
            sampling.at_spots(each, Spots(triangles[own], shares[own]))
            for each in (mesh.positions[mesh.corners], mesh.normals)
        )
        rows, gaps = index.nearest(points, 10)
        weights = (dot(ways[rows], normals[:, None]).clip(0.05) ** 6 / (gaps + 0.002) ** 2)[..., None]
        pixels[texels[own], :3] = to_bytes((everything.colours[rows] * weights).sum(axis=1) / weights.sum(axis=1))
    data = pictures.encode_png(raster.bled(pixels.reshape(_SIDE, _SIDE, 4), known.reshape(_SIDE, _SIDE)))
    return replace(
        avatar,
        meshes=(replace(mesh, uv_maps={"UVMap": uvs}),),
        materials=(replace(avatar.materials[0], maps={"colour": Map(0)}),),
        images=(Image("Scan", data, "image/png", (_SIDE, _SIDE)),),
        changes=(),
        source_size=None,
    )
