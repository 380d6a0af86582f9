"""Parts that artists add: a folder for each slot, with files that were modelled on the default character."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import files
from ...core.errors import AvaportError
from ...geometry.arrays import Array
from ...geometry.smoothing import blurred
from ...humanoid.template.base import Shape
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Image, Material, to_bytes, to_linear
from ...model.mesh import Mesh
from ..dressing.wearer import Cloth
from .painting import image_of
from .recipe import CharacterRecipe, part_name

_SMOOTHING_ROUNDS = 4
_WHITE_SPREAD = 0.02  # a colour counts as white if its channels differ by less, and are bright enough
_DARKEST_WHITE = 0.5


@dataclass(frozen=True)
class Part:
    """It lies on the default body, in the generator's own size."""

    avatar: Avatar
    variant: Image | None = None
    """In place of its own textures."""
    mask: Image | None = None
    """Where it is white, the recipe's colour tints them."""


def files_in(library: Path, slot: str, endings: set[str]) -> dict[str, Path]:
    """By their names in a recipe."""
    folders = [folder for folder in sorted(library.iterdir()) if folder.name.lower() == slot and folder.is_dir()]
    paths = [path for folder in folders for path in sorted(folder.iterdir())]
    return {part_name(path.stem): path for path in paths if path.suffix.lower() in endings}


def picture_at(path: Path) -> Image:
    data = files.read_bytes(path)
    header = pictures.describe(data)
    if not header:
        raise AvaportError(f'"{path}" is no PNG, JPEG or WebP image; save it as one.')
    return Image(path.stem, data, *header)


def on_shape(part: Part, default: Shape, shape: Shape, colour: Array) -> Avatar:
    """Moved from the default body to another, and in a (3,) sRGB colour where it takes one."""
    avatar = part.avatar
    meshes = tuple(_following_skin(mesh, default, shape) for mesh in avatar.meshes)
    images = list(avatar.images)
    for index in {material.maps["colour"].image for material in avatar.materials if "colour" in material.maps}:
        image = part.variant or images[index]
        images[index] = _tinted(image, part.mask, colour) if part.mask else image
    linear = tuple(to_linear(colour).tolist())
    materials = tuple(replace(each, colour=linear) if _is_plain_white(each) else each for each in avatar.materials)
    return replace(avatar, meshes=meshes, materials=materials, images=tuple(images))


def _following_skin(mesh: Mesh, default: Shape, shape: Shape) -> Mesh:
    """Each vertex moves as the skin under it does."""
    cloth = Cloth(mesh, CharacterRecipe.height)
    moves = default.body.nearest(cloth.points).blend(default.body.triangles, shape.points - default.points)
    moves = blurred(moves, cloth.neighbours, _SMOOTHING_ROUNDS)
    return replace(mesh, positions=mesh.positions + moves[cloth.welded])


def _tinted(image: Image, mask: Image, colour: Array) -> Image:
    pixels = pictures.decode(image)
    strength = pictures.resized(pictures.decode(mask), *image.size)[..., :1] / 255
    pixels[..., :3] = to_bytes(pixels[..., :3] / 255 * (1 + strength * (colour - 1)))
    return image_of(image.name, pixels)


def _is_plain_white(material: Material) -> bool:
    is_grey = np.ptp(material.colour) < _WHITE_SPREAD
    is_bright = min(material.colour) - _DARKEST_WHITE > _WHITE_SPREAD
    return bool(not material.maps and is_grey and is_bright)
