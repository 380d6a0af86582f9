"""Parts that artists add: a folder for each slot, with files that were modelled on the default character."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import files
from ...core.errors import AvaportError
from ...geometry.arrays import Array
from ...geometry.smoothing import blurred
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Image, to_bytes, to_linear
from ..dressing.wearer import Cloth
from .base import Shape
from .painting import image_of
from .recipe import part_name


@dataclass(frozen=True)
class Part:
    """It lies on the default body, in the generator's own size."""

    avatar: Avatar
    variant: Image | None = None
    mask: Image | None = None


def files_in(library: Path, slot: str, endings: set[str]) -> dict[str, Path]:
    """By their names in a recipe."""
    folders = [folder for folder in sorted(library.iterdir()) if folder.name.lower() == slot and folder.is_dir()]
    paths = [path for folder in folders for path in sorted(folder.iterdir()) if path.suffix.lower() in endings]
    return {part_name(path.stem): path for path in paths}


def picture_at(path: Path) -> Image:
    if not (header := pictures.describe(data := files.read_bytes(path))):
        raise AvaportError(f'"{path}" is no PNG, JPEG or WebP image; save it as one.')
    return Image(path.stem, data, *header)


def on_shape(part: Part, default: Shape, shape: Shape, colour: Array) -> Avatar:
    """Each vertex moves as the skin under it does. Where the mask is white, the sRGB colour tints the texture."""
    body, meshes = default.body, []
    for mesh in part.avatar.meshes:
        cloth = Cloth(mesh, 1.7)
        moves = body.nearest(cloth.points).blend(body.triangles, shape.points - default.points)
        meshes.append(replace(mesh, positions=mesh.positions + blurred(moves, cloth.neighbours, 4)[cloth.places]))
    images, materials = list(part.avatar.images), part.avatar.materials
    for index in {material.maps["colour"].image for material in materials if "colour" in material.maps}:
        images[index] = image = part.variant or images[index]
        if part.mask:
            pixels = pictures.decode(image)
            cover = pictures.resized(pictures.decode(part.mask), *image.size)[..., :1] / 255
            pixels[..., :3] = to_bytes(pixels[..., :3] / 255 * (1 + cover * (colour - 1)))
            images[index] = image_of(image.name, pixels)
    plain = tuple(to_linear(colour).tolist())
    materials = tuple(
        replace(m, colour=plain) if not m.maps and np.ptp(m.colour) < 0.02 < min(m.colour) - 0.5 else m
        for m in materials
    )
    return replace(part.avatar, meshes=tuple(meshes), materials=materials, images=tuple(images))
