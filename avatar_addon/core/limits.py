"""The most that an avatar may hold. Readers check these before they allocate."""

from dataclasses import dataclass

from .errors import AvaportError


@dataclass(frozen=True)
class Limit:
    what: str
    most: int

    def check(self, count: int, owner: str = "The avatar") -> int:
        if count > self.most:
            raise AvaportError(
                f"{owner} has {count:,} {self.what}, and the limit is {self.most:,}. Reduce or split it."
            )
        return count


VERTICES = Limit("vertices", 2_000_000)
CORNERS = Limit("face corners", 12_000_000)
MESHES = Limit("meshes", 4_096)
LAYERS = Limit("UV maps or colour layers on one mesh", 16)
BONES = Limit("bones", 4_096)
WEIGHTS = Limit("vertices times weights per vertex", 64_000_000)
SHAPE_KEYS = Limit("shape keys", 16_384)
MOVED_VERTICES = Limit("vertices moved by shape keys, summed over the keys", 50_000_000)
CLIPS = Limit("clips", 10_000)
FRAMES = Limit("frames", 500_000)
POSES = Limit("frames times bones and shape key tracks", 30_000_000)
NUMBERS = Limit("numbers in one array", 150_000_000)
IMAGE_SIDE = Limit("pixels on one side", 16_384)
XML_BYTES = Limit("bytes of XML", 8_000_000)
NAME_BYTES = Limit("bytes in one name", 1_024)
FILE_BYTES = Limit("bytes", 2_000_000_000)
