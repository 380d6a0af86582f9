"""Items of the service's library that are written directly, since an upload takes many seconds."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from addon_tests.support import avatars
from avatar_addon.animation.gestures import puppet
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.targets import deliver

MAGENTA = (255, 0, 255)
ITEMS = {
    # id: kind, name, source
    "ava": ("avatar", "Ava", "1"),
    "chibi": ("avatar", "Chibi", "2"),
    "idle": ("clip", "Idle", "Idle"),
    "wave": ("clip", "Wave", "Wave"),
    "stroll": ("clip", "Stroll", ".bvh"),
    "magenta": ("background", "Magenta", "ff00ff"),
}


def with_large_head(avatar):
    head = require_humanoid(avatar).at("head")

    def grown(points):
        return np.where(points[:, 2:] > head[2], head + 4 * (points - head), points)

    return replace(avatar, meshes=tuple(replace(mesh, positions=grown(mesh.positions)) for mesh in avatar.meshes))


def strolling():
    """The puppet glides 4 m to its left in 2 s."""
    idle = puppet.starter("Idle")
    clip = idle.clips[0].take(slice(61))
    clip.translations[:, 0] += np.linspace(0, (4, 0, 0), 61) @ idle.skeleton.rest[0, :3, :3]
    return idle.with_clips(replace(clip, name="Stroll"))


def write_items(folder, sample):
    """A folder for each of `ITEMS`."""
    still = sample.with_clips()
    made = {"ava": still, "chibi": with_large_head(still), "stroll": strolling()}
    made |= {"idle": puppet.starter("Idle"), "wave": puppet.starter("Wave")}
    for item in ITEMS:
        (folder / item).mkdir()
        for name in ("full", "light", "icon"):
            Image.new("RGB", (8, 8), MAGENTA).save(folder / item / f"{name}.webp", lossless=True)
        if item in made:
            light = Destination(folder / item / "light.mp4", Kind.AVATAR)
            steps.run(deliver(made[item], light, Settings(), Report(), discard_scene=False))
            for ending in (".mp4", ".mpegv.xml"):
                (folder / item / f"full{ending}").write_bytes((folder / item / f"light{ending}").read_bytes())


@cache
def stick_figure_bytes():
    """The least that a message can be planned with."""
    return avatars.packed(puppet.puppet())
