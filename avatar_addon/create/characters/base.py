"""MakeHuman's base mesh with its sliders, rig and face shapes; in metres, with Z up and facing -Y."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array
from ...geometry.surface import Surface
from ...humanoid.recognition.by_name import families
from ...humanoid.roles import SIDES
from ...humanoid.skeletons import skeleton_of
from ...model import pictures
from ...model.material import Image
from ...model.mesh import Mesh, Skin
from ...model.skeleton import Skeleton
from . import gathering

SLIDERS: dict[str, dict[str, list[str]]] = tomllib.loads(gathering.SLIDERS.read_text("utf-8"))
MEASURES = SLIDERS.pop("Measures")
FEATURES = {"AfricanFeatures": "african", "AsianFeatures": "asian", "EuropeanFeatures": "caucasian"}
CREDIT = "Body, sliders and weights from MakeHuman, and face shapes by Mika Suominen; all CC0"
_TO_OURS = np.array([[0.1, 0, 0], [0, 0, 0.1], [0, -0.1, 0]])


@cache
def _data() -> dict[str, Any]:
    if not gathering.DATA.exists():
        raise AvaportError('This copy of Avaport lacks the base body; run "python build.py demo" in its folder.')
    return dict(np.load(gathering.DATA))


def _offsets(name: str) -> Array:
    rows, offsets = _data()[name], np.zeros((len(_data()["points"]), 3))
    offsets[np.cumsum(rows[0], dtype=np.int64)] = rows[1:].T @ _TO_OURS / 1000
    return offsets


def face_shape(name: str) -> Array:
    return _offsets(f"face {name}")


def face_shapes() -> dict[str, Array]:
    """ARKit's 52."""
    return {name.removeprefix("face "): _offsets(name) for name in sorted(_data()) if name.startswith("face ")}


@cache
def mask(name: str) -> Array:
    """(H, W) bytes, on the body's UVs."""
    data = _data()[name].tobytes()
    return pictures.decode(Image(name, data, "image/jpeg", (2048, 2048)))[..., 0].copy()


def quads_of(*groups: str) -> tuple[Array, Array]:
    """(F, 4) vertices and (F, 4, 2) UVs."""
    quads = _data()["quads"][np.isin(_data()["groups"], groups)].astype(np.int64)
    return quads[..., 0], _data()["uvs"][quads[..., 1]].astype(float)


def shaped(gender: float, age: float, sliders: Mapping[str, float]) -> Array:
    """(V, 3) standing on the origin. `gender` goes from feminine to masculine; sliders are at rest at 0.5."""
    old = float(np.clip((age - 25) / 65, 0, 1))
    shares = {name: sliders.get(name, 0.5) + 1e-6 for name in FEATURES}

    def thirds(name: str, word: str) -> dict[str, float]:
        value = 2 * sliders.get(name, 0.5) - 1
        return {"min" + word: max(0, -value), "average" + word: 1 - abs(value), "max" + word: max(0, value)}

    weights: dict[str, float] = {}
    for sex, sex_share in (("female", 1 - gender), ("male", gender)):
        weights[f"{sex}-young-averagemuscle-averageweight-idealproportions"] = 0.7 * sex_share
        for stage, share in (("young", sex_share * (1 - old)), ("old", sex_share * old)):
            weights |= {
                f"{FEATURES[name]}-{sex}-{stage}": share * own / sum(shares.values()) for name, own in shares.items()
            }
            for muscle, a in thirds("TorsoMuscles", "muscle").items():
                weights |= {
                    f"universal-{sex}-{stage}-{muscle}-{fat}": share * a * b
                    for fat, b in thirds("BodyFat", "weight").items()
                }
    for name, ends in (row for group in (*SLIDERS.values(), MEASURES) for row in group.items()):
        value = (2 * sliders.get(name, 0.5) - 1) * (1 - gender if name == "BreastSize" else 1)
        for target in gathering.sides_of(ends[value > 0]):
            weights[target] = weights.get(target, 0) + abs(value)
    points = _data()["points"] @ _TO_OURS + sum(w * _offsets(f"target {name}") for name, w in weights.items() if w)
    hips = points[quads_of("joint-l-upper-leg")[0]].mean(axis=(0, 1))
    return points - np.array([0, hips[1], points[quads_of("body")[0], 2].min()])


@dataclass(frozen=True, eq=False)
class Shape:
    points: Array

    @cached_property
    def joints(self) -> dict[str, Array]:
        """By role, with the ends of the last bones."""
        ends, joints = json.loads(str(_data()["ends"])), {}
        for role, name in families()["mixamo"].items():
            joints[role], end = (self.points[vertices].mean(axis=0) for vertices in ends[name])
            joints |= {role + "End": end} if role.endswith(("head", "Hand", "Toes", "Distal")) else {}
        for side in SIDES:
            joints[side + "Eye"] = self.points[quads_of(f"helper-{side[0]}-eye")[0]].mean(axis=(0, 1))
            joints[side + "Eye"][1] = self.points[quads_of(f"joint-{side[0]}-eye")[0], 1].mean()
            joints[side + "EyeEnd"] = joints[side + "Eye"] - (0, 0.03, 0)
        return joints

    @cached_property
    def skeleton(self) -> Skeleton:
        return skeleton_of(self.joints)

    @cached_property
    def skin(self) -> Skin:
        table = np.zeros((len(self.points), len(self.skeleton)), np.float32)
        for role, name in families()["mixamo"].items():
            vertices, weights = _data()[f"weights {name}"].reshape(-1, 2).T
            table[vertices.astype(np.int64), self.skeleton.names.index(role)] = weights
        return Skin.from_table(table)

    def share_on(self, *words: str) -> Array:
        """(V,) the weight on the bones whose names hold one of these words."""
        return self.skin.share_on(np.flatnonzero([any(word in name for word in words) for name in self.skeleton.names]))

    @cached_property
    def body(self) -> Surface:
        """The skin, without the helpers."""
        return Surface(self.points, self.mesh("", "body").triangulated().corners.reshape(-1, 3))

    def mesh(self, name: str, *groups: str) -> Mesh:
        """It has all vertices of the base."""
        quads, uvs = quads_of(*groups)
        return Mesh.smooth(name, self.points, quads, skin=self.skin, uv_maps={"UVMap": uvs.reshape(-1, 2)})
