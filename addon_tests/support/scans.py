"""Depth and colour frames of an avatar, as a Kinect would take them of a person who turns and sways."""

import json
from dataclasses import replace

import numpy as np
import PIL.Image

from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import length, unit
from avatar_addon.geometry.surface import Spots, Surface
from avatar_addon.model import edits
from avatar_addon.model.joining import concatenate
from avatar_addon.model.material import Material, to_bytes, to_srgb
from avatar_addon.model.texture_use import with_first_layers_unnamed
from avatar_addon.rendering import rasteriser, sampling

FOCUS, WIDTH, HEIGHT = 525.0, 640, 480


def standing(avatar, height=1.72):
    low, high = avatar.bounds
    scale = height / (high - low)[2]
    return edits.transform(avatar, np.eye(3), scale, -scale * np.append((low + high)[:2] / 2, low[2]))


def _one_mesh(avatar):
    return concatenate([replace(m, positions=m.shaped(), shape_keys=()) for m in avatar.meshes]).triangulated()


def frames_of(avatar, count=16, seed=0, room=True):
    """Depths in metres and sRGB bytes. The noise is Khoshelham and Elberink's: it grows with the depth's square."""
    random, avatar = np.random.default_rng(seed), with_first_layers_unnamed(avatar)
    mesh, eye = _one_mesh(avatar), np.array([0, -2.4, 1.15])
    ahead = unit(np.array([0, 0, 0.88]) - eye)
    axes = np.column_stack([(1, 0, 0), np.cross(ahead, (1, 0, 0)), ahead])
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].reshape(2, -1)
    rays = np.column_stack([(columns - 319.5) / FOCUS, (rows - 239.5) / FOCUS, np.ones(len(rows))]) @ axes.T
    behind = np.minimum(np.where(rays[:, 2] < 0, -eye[2] / rays[:, 2], np.inf), 3.9 / rays[:, 1]) * room
    for index in range(count):
        x, _, z = mesh.positions.T
        sway = np.outer((z / 1.72) ** 2, np.append(random.normal(0, 0.008, 2), 0))
        sway += np.outer((np.abs(x) - 0.2).clip(0), random.normal(0, 0.012, 3))
        turn = rotations.to_matrix(
            rotations.from_vector(np.array([0, 0, 2 * np.pi * index / count + random.normal(0, 0.06)]))
        )
        seen = ((mesh.positions + sway) @ turn.T + np.append(random.normal(0, 0.03, 2), 0) - eye) @ axes
        flat = np.column_stack([seen[:, :2] / seen[:, 2:] * FOCUS + (320, 240), seen[:, 2]])[mesh.corners].reshape(
            -1, 3, 3
        )
        triangles, pixels, shares = rasteriser.nearest_fragments(flat, WIDTH, HEIGHT)
        depths, colours = behind.copy(), np.full((len(rows), 3), 0.4)
        depths[pixels] = (flat[triangles, :, 2] * shares).sum(axis=1)
        for number in np.unique(owners := mesh.face_materials[triangles]):
            material, own = (*avatar.materials, Material(""))[number], owners == number
            colours[pixels[own]] = (
                sampling.role_at(avatar, mesh, material, "colour", Spots(triangles[own], shares[own]), 4)
                * material.colour
            )
        jitter = random.normal(0, 0.5, (2, len(rows))).round().astype(int)
        depths = depths.reshape(HEIGHT, WIDTH)[
            (rows + jitter[0]).clip(0, HEIGHT - 1), (columns + jitter[1]).clip(0, WIDTH - 1)
        ]
        depths = depths + random.normal(0, 1.425e-3, len(rows)) * depths**2
        depths = np.where(random.random(len(rows)) < 0.001, random.uniform(0.5, 4, len(rows)), depths)
        yield depths.reshape(HEIGHT, WIDTH), to_bytes(to_srgb(colours)).reshape(HEIGHT, WIDTH, 3)


def save(frames, folder, layout="open3d"):
    pictures = "color" if layout == "open3d" else "rgb"
    for name in ("depth", pictures) if layout != "clouds" else ("",):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index, (depths, colours) in enumerate(frames):
        if layout == "clouds":
            rows, columns = np.nonzero(depths)
            points = np.column_stack([(columns - 319.5) / FOCUS, (239.5 - rows) / FOCUS, -np.ones(len(rows))])
            np.savetxt(
                folder / f"{index}.xyzrgb",
                np.hstack([points * depths[rows, columns, None], colours[rows, columns] / 255]),
                "%.4f",
            )
            continue
        PIL.Image.fromarray((depths * (1000 if layout == "open3d" else 5000)).astype(np.uint16)).save(
            folder / "depth" / f"{index}.png", compress_level=1
        )
        PIL.Image.fromarray(colours).save(folder / pictures / f"{index}.png", compress_level=1)
    if layout == "open3d":
        camera = {"width": WIDTH, "height": HEIGHT, "intrinsic_matrix": [FOCUS, 0, 0, 0, FOCUS, 0, 319.5, 239.5, 1]}
        (folder / "intrinsic.json").write_text(json.dumps(camera))
    for name in ("depth", "rgb") if layout == "tum" else ():
        (folder / f"{name}.txt").write_text(
            "# frames\n" + "".join(f"{n}.0{len(name)} {name}/{n}.png\n" for n in range(index + 1))
        )
    return folder


def distance_mm(result, truth):
    """The RMS from the result's surface to the truth's, after the best rigid fit."""
    mesh, points = _one_mesh(truth), result.meshes[0].positions
    surface, points = Surface(mesh.positions, mesh.corners.reshape(-1, 3)), points[:: 1 + len(points) // 3000]
    points = points - np.append(np.median(points, axis=0)[:2] - np.median(mesh.positions, axis=0)[:2], 0)
    for _ in range(25):
        near = surface.at(surface.nearest(points))
        centred = points - points.mean(axis=0)
        points = centred @ rotations.nearest_rotation((near - near.mean(axis=0)).T @ centred).T + near.mean(axis=0)
    return 1000 * np.sqrt(np.mean(length(points - surface.at(surface.nearest(points))) ** 2))
