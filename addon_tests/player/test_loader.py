"""The three.js loader, in Chromium."""

import json
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from addon_tests.player.pages import run
from addon_tests.support import avatars, corpus
from avatar_addon.geometry import rotations
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip
from avatar_addon.model.material import Image, Map, Material
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.model.pictures import encode_png
from avatar_addon.model.posing import pose, skinning_matrices


def assert_posed_as_in_python(page, avatar, index, share):
    clip = Clip.still("", np.zeros(1), len(avatar.skeleton)) if index is None else avatar.clips[index]
    moment = clip.at(clip.frames[:1] + share * clip.span)
    matrices = skinning_matrices(avatar.skeleton, moment)[0]
    meshes = run(page, f"return posedTriangles(avatar, {json.dumps(index)}, {share * clip.span / avatar.fps})")
    for ours, mesh in zip(meshes, avatar.meshes, strict=True):
        split = mesh.triangulated()
        order = np.argsort(split.face_slots, kind="stable")
        theirs = pose(mesh, matrices, moment.shape_values(mesh.name, 0))[split.corners].reshape(-1, 3, 3)[order]
        gaps = np.linalg.norm(np.reshape(ours["points"], (-1, 3))[ours["triangles"]].reshape(-1, 3, 3) - theirs, axis=2)
        # A face of five or more corners may be cut in several ways.
        unambiguous = np.repeat(mesh.sizes < 5, mesh.sizes - 2)[order]
        assert gaps[unambiguous].max(initial=0) < 0.02 * avatar.mm


def test_posed_vertices_are_pythons(page, visit):
    source = avatars.everything()
    stretch = np.array([[1.2, 0.1, 0], [0.1, 1, 0], [0, 0, 0.9]])
    skeleton = replace(
        source.skeleton, stretch=stretch, rest=rotations.affine(stretch, np.zeros(3)) @ source.skeleton.rest
    )
    body, odd, cut = source.meshes
    partly = Skin.from_rows(cut.skin.bones, cut.skin.weights * (cut.positions[:, 2:] > 1))
    body = replace(body, shape_keys=(*body.shape_keys[:2], replace(body.shape_keys[2], name="0", value=1.0)))
    source = replace(source, skeleton=skeleton, meshes=(body, odd, replace(cut, skin=partly)))
    avatar = avatars.unpacked(visit(source).read_bytes())
    for index, share in [(None, 0), (0, 0.37), (0, 0.99), (1, 0.3), (1, 0.58), (2, 0.97)]:
        assert_posed_as_in_python(page, avatar, index, share)
    shaded, baked = (
        np.array(picture[3::4]) > 0 for picture in run(page, "return skinnedBothWays(renderer, avatar, 3)")
    )
    assert avatar.meshes[0].skin.most_influences > 4
    assert baked.sum() > 100
    assert (shaded != baked).sum() <= 2


@pytest.mark.corpus
@pytest.mark.parametrize("source", corpus.AVATARS, ids=corpus.stem)
def test_the_corpus_is_posed_as_in_python(page, visit, corpus_mp4, source):
    avatar = avatars.unpacked(visit(corpus_mp4(source)).read_bytes())
    assert_posed_as_in_python(page, avatar, len(avatar.clips) // 2 if avatar.clips else None, 0.43)


def test_a_concave_face_is_covered_exactly(page, visit):
    outline = [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0.8, 0, 1), (0.8, 0, 0.2), (0.2, 0, 0.2), (0.2, 0, 1), (0, 0, 1)]
    visit(Avatar("U", meshes=(avatars.mesh_of(outline, [range(8)]),)))
    (mesh,) = run(page, "return posedTriangles(avatar, null, 0)")
    a, b, c = np.reshape(mesh["points"], (-1, 3))[mesh["triangles"]].reshape(-1, 3, 3).transpose(1, 0, 2)
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(0.52, abs=0.01)


RED, GREEN, BLUE, WHITE, CLEAR = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (255,) * 4, (0,) * 4


def test_maps_are_placed_and_read_as_the_file_says(page, visit):
    texels = np.array([[RED, GREEN], [BLUE, (255, 255, 255, 0)]], np.uint8)
    plain = Map(0, nearest=True)
    cases = [
        ({"maps": {"colour": plain}}, [RED, GREEN, BLUE, WHITE]),
        ({"maps": {"colour": replace(plain, rotation=np.pi / 2)}}, [GREEN, WHITE, RED, BLUE]),
        ({"maps": {"colour": replace(plain, offset=(0.5, 0.0), wrap="extend")}}, [GREEN, GREEN, WHITE, WHITE]),
        ({"maps": {"colour": replace(plain, uv_map="Flipped")}}, [WHITE, BLUE, GREEN, RED]),
        (
            {"maps": {"colour": plain, "alpha": replace(plain, channel="r")}, "alpha_mode": "mask"},
            [RED, CLEAR, CLEAR, WHITE],
        ),
        (
            {"maps": {"alpha": replace(plain, channel="a", offset=(0.0, -0.5), wrap="clip")}, "alpha_mode": "mask"},
            [CLEAR, CLEAR, WHITE, WHITE],
        ),
        ({"vertex_colour": "Blue", "unlit": False, "specular": 0.0}, [BLUE] * 4),
        ({"colour": (0.0, 0.0, 0.0), "emission": (0.0, 1.0, 0.0), "unlit": False, "specular": 0.0}, [GREEN] * 4),
    ]
    uvs = np.array([(0.0, 0), (1, 0), (1, 1), (0, 1)])
    layers = {
        "uv_maps": {"UV": uvs, "Flipped": 1 - uvs},
        "colours": {"Grey": np.full((4, 4), 0.5), "Blue": np.tile([0.0, 0, 1, 1], (4, 1))},
    }
    squares = [[(u + n % 4 - 2, 0, v + n // 4) for u, v in uvs] for n in range(len(cases))]
    meshes = tuple(
        avatars.mesh_of(square, [range(4)], f"M{n}", slots=(n,), **layers) for n, square in enumerate(squares)
    )
    materials = tuple(Material("Paint", **{"unlit": True} | options) for options, _ in cases)
    visit(
        Avatar(
            "Tiles",
            meshes=meshes,
            materials=materials,
            images=(Image("Four", encode_png(texels), "image/png", (2, 2)),),
        )
    )
    picture = np.reshape(run(page, "return photograph(renderer, avatar.scene)"), (96, 96, 4))
    quarters = picture[54::12, 6::12].reshape(2, 2, 4, 2, 4).swapaxes(1, 2).reshape(8, 4, 4)
    np.testing.assert_allclose(quarters, [expected for _, expected in cases], atol=12)


@pytest.mark.slow
def test_the_stand_in_shows_nothing_and_compiles_every_shader(page, visit, sample):
    visit(avatars.worm())
    compiled, pixels = zip(
        *run(
            page,
            f"""
        const seen = [[renderer.info.programs.length, 0]];
        for await (const part of new AvaportLoader().stream(new Uint8Array({list(avatars.packed(sample))}))) {{
            if (part.kind !== "standIn" && part.kind !== "end") continue;
            const pixels = photograph(renderer, part.avatar.scene).filter(Boolean).length;
            seen.push([renderer.info.programs.length, pixels]);
        }}
        return seen;
        """,
        ),
        strict=True,
    )
    assert compiled[0] < compiled[1] == compiled[2]
    assert pixels[1] == 0 < pixels[2]


def test_it_takes_gltfloaders_callbacks_and_gives_its_result(page, visit):
    visit(avatars.worm())
    found = run(
        page,
        """
        const events = [], note = (event) => () => events.push(event);
        const loader = new AvaportLoader(new THREE.LoadingManager(note("all"), undefined, note("bad")));
        const { scene, animations } = await new Promise((done) => loader.load("avatar.mp4", done, note("progress")));
        const error = await new Promise((failed) => loader.load(new Blob(["not a movie"]), null, null, failed));
        const mesh = scene.getObjectByName("Tube"), clips = animations.map((clip) => [clip.name, clip.duration]);
        return [[...new Set(events)], error instanceof AvaportError && error.message, clips,
            mesh.isSkinnedMesh, mesh.morphTargetDictionary, mesh.material.map.image.width];
        """,
    )
    refusal = '"avatar" cannot be read, because it is not an MP4 file; copy or export it again.'
    assert found == [["progress", "all", "bad"], refusal, [["Sway", 1]], True, {"Swell": 0}, 32]


class Grudging(SimpleHTTPRequestHandler):
    """Lets other origins read, and holds back an avatar's last byte until it is asked for "/release"."""

    released = threading.Event()

    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()

    def copyfile(self, source, target):
        data = source.read()
        target.write(data[:-1])
        if self.path.endswith(".mp4"):
            self.released.wait(60)
        elif self.path == "/release":
            self.released.set()
        target.write(data[-1:])

    def log_message(self, *_arguments):
        pass


def test_parts_arrive_before_the_download_ends_also_from_another_origin(page, player, tmp_path):
    (tmp_path / "avatar.mp4").write_bytes(avatars.packed(avatars.everything()))
    (tmp_path / "release").write_text("go")
    site, library = (ThreadingHTTPServer(("127.0.0.1", 0), partial(Grudging, directory=f)) for f in (tmp_path, player))
    origin = f"http://127.0.0.1:{library.server_port}"
    (tmp_path / "index.html").write_text(
        f'<script type="importmap">{{"imports": {{"three": "{origin}/vendor/three.js"}}}}</script>'
    )
    for server in (site, library):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        page("goto", f"http://127.0.0.1:{site.server_port}/")
        kinds = page(
            "evaluate",
            f"""import("{origin}/loader/AvaportLoader.js").then(async ({{ AvaportLoader }}) => {{
                const kinds = [];
                let size;
                const onProgress = (event) => (size = event.loaded - event.total);
                for await (const {{ kind }} of new AvaportLoader().stream("avatar.mp4", {{ onProgress }})) {{
                    if (kinds.push([kind, size]) === 4) await fetch("release");
                }}
                return kinds;
            }})""",
        )
    finally:
        for server in (site, library):
            server.shutdown()
            server.server_close()
    assert [kind for kind, _ in kinds] == ["standIn", "model", "image", "image", "clip", "clip", "clip", "end"]
    assert all(missing < 0 for _, missing in kinds[:4])


def test_the_npm_package_holds_the_modules_and_nothing_else(player):
    listing = subprocess.run(
        [shutil.which("npm.cmd") or "npm", "pack", "--dry-run", "--json"], cwd=player, capture_output=True, check=True
    ).stdout
    modules = {
        path.relative_to(player).as_posix()
        for folder in ("alive", "decoder", "loader")
        for path in (player / folder).rglob("*.js")
    }
    assert {file["path"] for file in json.loads(listing)[0]["files"]} == modules | {
        "LICENSE",
        "README.md",
        "package.json",
        "decoder/kernel.wasm",
    }


def test_a_shape_key_turns_normals_also_in_a_mesh_that_was_drawn_before(page, visit):
    flat = avatars.mesh_of([(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)], [range(4)])
    leaning = ShapeKey.of("Lean", np.array([(0, 0, 0), (0, 0, 0), (0, 1, 0), (0, 1, 0)], float))
    visit(Avatar("Flap", meshes=(replace(flat, shape_keys=(replace(leaning, value=1.0),)),)))
    body = """
        const material = new THREE.MeshNormalMaterial();
        let pixels;
        for await (const { kind, avatar } of new AvaportLoader().stream("avatar.mp4")) {
            if (kind === "standIn") continue;
            avatar.associations.meshes[0].material = material;
            pixels = photograph(renderer, avatar.scene);
        }
        return pixels;"""
    pixels = np.reshape(run(page, body), (96, 96, 4))
    assert pixels[60, 60, :3] / 127.5 - 1 == pytest.approx([0, 0.5**0.5, 0.5**0.5], abs=0.02)
