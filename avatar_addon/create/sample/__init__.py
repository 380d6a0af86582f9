"""The sample avatar, built in code."""

from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...model.components.credits import Credits
from .clips import FPS, sample_clips
from .figure import sample_meshes, sample_skeleton
from .paint import sample_images, sample_materials


def sample_avatar() -> Avatar:
    skeleton = sample_skeleton()
    return Avatar(
        name="Ava",
        skeleton=skeleton,
        meshes=sample_meshes(skeleton),
        materials=sample_materials(),
        images=sample_images(),
        clips=sample_clips(skeleton),
        fps=FPS,
        components=(Credits({"author": "The Avaport project", "licence": "CC0-1.0"}), Characteristics(name="Ava")),
    )
