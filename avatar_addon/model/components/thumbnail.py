"""The picture that apps show in their lists of avatars."""

from dataclasses import dataclass

from ..material import Image
from .component import Component


@dataclass(frozen=True)
class Thumbnail(Component):
    image: Image | None = None
