"""The player against three-vrm's own loader, which is given the .vrm that the .mp4 was made from."""

import base64
import io
import json
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from addon_tests.support import avatars, corpus
from avatar_addon.model.components.constraints import Constraint, Constraints
from avatar_addon.model.components.expressions import ColourBind, Expression, Expressions, TextureBind
from avatar_addon.model.material import Map, Toon

GODETTE = corpus.AVATAR_FOLDER / "Godette_VRM0.vrm"
SCROLLING, OVERRIDDEN, CAPSULE = (
    corpus.SHARED / "corpus" / "vrm" / f"{name}_VRM1.vrm"
    for name in ("MToonUVAnimation", "BinaryOverridden", "SpringCapsule")
)
SCREEN = {"width": 900, "height": 640}
LEAST_COVERED = 0.1
"""Of the picture, by each of the two avatars."""


class Allowance(NamedTuple):
    """How far the pictures may differ, in each covered pixel's worst channel."""

    mean: float
    """Of 255."""
    share_beyond_32: float
    """These are edges, which may lie a millimetre away."""


ALLOWANCES = {
    GODETTE.stem: Allowance(5.0, 0.03),
    SCROLLING.stem: Allowance(2.2, 0.018),
    OVERRIDDEN.stem: Allowance(1.6, 0.012),
    CAPSULE.stem: Allowance(0.6, 0.004),
    "built": Allowance(0.7, 0.005),
}
"""A little above each avatar's own difference. One limit for all would let the closest grow tenfold unseen."""


@pytest.fixture(scope="module")
def receiver(player):
    """receiver.mjs with GLTFLoader, which the viewer does not serve."""
    options = {
        "entryPoints": [str(Path(__file__).with_name("receiver.mjs"))],
        "alias": {"three/addons/loaders/GLTFLoader.js": "./node_modules/three/examples/jsm/loaders/GLTFLoader.js"},
        "external": ["three", "@pixiv/three-vrm"],
        "bundle": True,
        "format": "esm",
    }
    return subprocess.check_output(
        ["node", "-e", f"require('esbuild').build({json.dumps(options)})"], cwd=player
    ).decode()


@pytest.fixture
def compare(page, visit, receiver):
    """Evaluates an expression that has receiver.mjs as `receiver`, the two avatars as `both`, and the `stage`."""

    def evaluate(vrm, mp4, expression):
        visit(mp4, SCREEN)
        return page(
            "evaluate",
            f"""(async () => {{
                const script = new Blob([{json.dumps(receiver)}], {{ type: "text/javascript" }});
                const paths = [URL.createObjectURL(script), "./loader/AvaportLoader.js", "./alive/index.js"];
                const [receiver, ...player] = await Promise.all(paths.map((path) => import(path)));
                const {{ stage }} = await import("./viewer/main.js");
                const vrm = "{base64.b64encode(vrm.read_bytes()).decode()}";
                const both = await receiver.loadBoth(vrm, Object.assign({{}}, ...player));
                return {expression};
            }})()""",
        )

    page("setBypassCSP", True)
    yield evaluate
    page("setBypassCSP", False)


def assert_alike(compare, vrm, mp4, folder, state):
    """The pictures are left in the folder, side by side."""
    addresses = compare(vrm, mp4, f"receiver.pictures(both, stage, {json.dumps(state)})")
    theirs, ours = (np.array(Image.open(io.BytesIO(base64.b64decode(a.partition(",")[2])))) for a in addresses)
    Image.fromarray(np.hstack([theirs, ours])).save(folder / "both.png")
    covered = np.maximum(theirs, ours)[..., 3] > 0
    gaps = np.abs(theirs * (theirs[..., 3:] / 255) - ours * (ours[..., 3:] / 255)).max(axis=2)[covered]
    print(f"{vrm.stem} {state}: mean {gaps.mean():.2f} of 255; {(gaps > 32).mean():.2%} beyond 32")
    for picture in (theirs, ours):
        assert (picture[..., 3] > 0).mean() > LEAST_COVERED
    allowance = ALLOWANCES[vrm.stem]
    assert gaps.mean() < allowance.mean
    assert (gaps > 32).mean() < allowance.share_beyond_32


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("vrm", "state"),
    [
        (GODETTE, {}),
        (GODETTE, {"expressions": {"happy": 1, "aa": 0.5}, "target": [-0.3, 0.5, 1], "steps": 20, "reach": 0.8}),
        (SCROLLING, {"steps": 20}),
        (OVERRIDDEN, {"expressions": {"blink": 1}}),
        (OVERRIDDEN, {"expressions": {"blink": 1, "happy": 0.3}}),
        (CAPSULE, {"steps": 20, "reach": 0.8}),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_the_corpus_looks_as_in_three_vrm(compare, corpus_mp4, tmp_path, vrm, state):
    assert_alike(compare, vrm, corpus_mp4(vrm), tmp_path, state)


@pytest.mark.corpus
@pytest.mark.parametrize("vrm", [GODETTE, CAPSULE], ids=corpus.stem)
def test_springs_end_where_three_vrms_do(compare, corpus_mp4, vrm):
    gaps, swings = 1000 * np.array(compare(vrm, corpus_mp4(vrm), "receiver.springGaps(both, 120)")).T
    print(f"{vrm.stem}: {len(gaps)} tails swing up to {swings.max():.1f} mm, and are within {gaps.max():.2f} mm")
    assert swings.max() > 5
    assert gaps.max() < 1


@pytest.mark.slow
def test_every_map_bind_and_constraint_looks_as_in_three_vrm(compare, avaport, sample, tmp_path):
    toon = Toon((0.6, 0.3, 0.3), toony=0.5, matcap=(0.5, 0.5, 0.5), rim=(0.3, 0.3, 0), rim_lighting=0.0)
    toon = replace(toon, outline="worldCoordinates", outline_width=0.02, scroll_u=0.3, scroll_v=0.5, spin=1.5)
    maps = {role: Map(0, scale=(2.0, 1.5), offset=(0.1, 0.3)) for role in ("colour", "shade", "rim", "emission")}
    maps |= {"matcap": Map(0), "normal": Map(1), "outline_width": Map(1, "g"), "uv_mask": Map(1, "b")}
    paint = {"unlit": True, "toon": toon, "maps": maps, "colour": (0.6, 0.6, 0.6), "emission": (0.1, 0.1, 0.1)}
    # three-vrm binds no outline, and binds a material once for each mesh that has it.
    names, bound = ("Shirt", "Trousers"), paint | {"maps": {r: m for r, m in maps.items() if r != "outline_width"}}
    colours = tuple(ColourBind(name, "shadeColor", (0, 0, 1, 1)) for name in names)
    avatar = replace(
        sample,
        materials=tuple(replace(each, **bound if each.name in names else paint) for each in sample.materials),
        images=(avatars.picture(), avatars.picture("Numbers", seed=1, srgb=False)),
        clips=(),
    ).with_components(
        Expressions((Expression("happy", (), colours, tuple(TextureBind(n, (1, 0.5), (0.2, 0.4)) for n in names)),)),
        Constraints(
            (
                Constraint("UpperArm.L", "Hips", "rotation", (1, 0, 0), 0.7),
                Constraint("UpperArm.R", "Foot.L", "aim", (-1, 0, 0)),
                Constraint("Head", "Hips", "roll", (0, 0, 1)),
            )
        ),
    )
    (tmp_path / "built.mp4").write_bytes(avatars.packed(avatar))
    exactly = ("--textures", "keep", "--tolerance", 0.05)
    for arguments in (("built.mp4", "-o", "built.vrm"), ("built.vrm", "-o", "back.mp4", *exactly)):
        result = avaport("convert", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    state = {"expressions": {"happy": 0.7}, "steps": 20, "reach": 0.8}
    assert_alike(compare, tmp_path / "built.vrm", tmp_path / "back.mp4", tmp_path, state)
