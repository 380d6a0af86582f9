"""The commands and their options."""

import argparse
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NoReturn, TextIO

from .. import __version__
from ..core.errors import SettingsError
from ..core.options import TEXTURE_MODES, Settings


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f'{message[0].upper()}{message[1:]}. See "{self.prog} --help".')


def parse(arguments: list[str], output: TextIO) -> tuple[str, Settings, dict[str, Any]]:
    """The job's name, its settings, and its own arguments. Help is printed to `output`."""
    with redirect_stdout(output):
        values = vars(_parser().parse_args(arguments))
    job = values.pop("command")
    options = {name: values.pop(name) for name in Settings.names() if name in values}
    job_arguments = {name: value for name, value in values.items() if name not in {"json", "verbose"}}
    if job == "verify":
        job_arguments["tolerance"] = options.get("tolerance")
    return job, Settings.from_options(options), job_arguments


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="avaport", description="One avatar, any world.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"avaport {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *inputs: tuple[str, str], output: str = "") -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for dest, metavar in inputs:
            subparser.add_argument(dest, metavar=metavar, type=Path, nargs="+" if dest == "sources" else None)
        if output:
            subparser.add_argument("-o", "--output", dest="target", type=Path, required=True, metavar=output)
        subparser.add_argument("--json", action="store_true", help="print the report as one JSON document")
        subparser.add_argument("--verbose", action="store_true", help="show Blender's own messages")
        return subparser

    _converting(
        command("convert", "export, import and adapt; extensions choose the formats", ("source", "IN"), output="OUT")
    )

    verify = command(
        "verify", "re-import a file and compare it with its source", ("source", "SOURCE"), ("file", "FILE.mp4")
    )
    verify.add_argument("--tolerance", type=float, metavar="MM", help="default: the one that the file states")
    _opening(verify)

    command("info", "contents and bytes per part; needs no Blender", ("source", "FILE.mp4"))

    check = command("check", "compare an avatar with a device's limits, or with H-Anim", ("source", "IN"))
    check.add_argument("--profile", metavar="NAME", help="a device profile's name, or a file of your own")
    check.add_argument("--hanim", action="store_true", help="report the level of articulation, and faults")
    _opening(check)

    retarget = command("retarget", "add other skeletons' clips to an avatar", ("sources", "CLIPS"), output="OUT")
    retarget.add_argument("--onto", type=Path, required=True, metavar="AVATAR")
    retarget.add_argument("--in-place", action="store_true", help="take the travel out of the clips")

    teleport = command(
        "teleport", "carry an avatar to a world, or a look onto a template", ("source", "IN"), output="OUT"
    )
    where = teleport.add_mutually_exclusive_group(required=True)
    where.add_argument("--to", dest="world", metavar="WORLD", help="a world's name, or a file of your own")
    where.add_argument("--onto", type=Path, metavar="TEMPLATE", help="the avatar that takes the look of IN, a sidecar")
    for humanoid in (retarget, teleport):
        humanoid.add_argument(
            "--bone-map", type=Path, metavar="FILE", help="the avatar's bones, as the panel saves them"
        )
        _converting(humanoid)

    batch = command("batch", "convert a whole tree of files", ("folder", "FOLDER"), output="FOLDER")
    batch.add_argument("--format", default="mp4", metavar="TYPE", help="mp4 (default), blend, glb, fbx, bvh or x3d")
    batch.add_argument("--jobs", type=int, metavar="N", help="Blender processes (default: one for each core, up to 8)")
    batch.add_argument("--timeout", type=float, metavar="SECONDS", help="give up on a file after this long")
    batch.add_argument("--verify", action="store_true", help="verify each .mp4 against its source")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster")
    _converting(batch)

    view = command("view", "play an avatar in a browser", ("source", "FILE.mp4"))
    view.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    view.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")
    view.add_argument("--save", type=Path, metavar="FOLDER", help="write a static site in place of serving")

    render = command("render", "turn a message into a video, or a .blend", ("source", "MESSAGE.toml"), output="OUT.mp4")
    render.add_argument("--draft", action="store_true", help="small and quick")
    render.add_argument("--force", action="store_true", help="replace a .blend or an input")

    sprites = command("sprites", "render a clip into a sheet with a JSON index", ("source", "IN"), output="SHEET.png")
    sprites.add_argument("--clip", metavar="NAME", help="a name or a shared label (default: Walk, else the first)")
    sprites.add_argument("--directions", type=int, choices=(4, 8), default=8)
    sprites.add_argument("--size", type=int, default=128, metavar="PX", help="a sprite's side (default: 128)")
    sprites.add_argument("--count", type=int, default=8, metavar="N", help="sprites in each direction (default: 8)")
    sprites.add_argument("--force", action="store_true", help="replace an input")
    _opening(sprites)

    demo = command("demo", "build a sample avatar, export it and bring it back")
    demo.add_argument("-o", "--output", dest="folder", type=Path, default=Path("demo"), metavar="FOLDER")
    demo.add_argument("--force", action="store_true", help="replace the .blend files of an earlier demo")
    return parser


def _opening(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--object", metavar="NAME", help="the avatar's armature or mesh, where a file has several")
    parser.add_argument("--run-scripts", action="store_true", help="trust a .blend to run its Python drivers")


def _converting(parser: argparse.ArgumentParser) -> None:
    _opening(parser)
    add = parser.add_argument
    add("--tolerance", type=float, metavar="MM", help="the most that a vertex or joint may move (default: 1)")
    add("--textures", choices=TEXTURE_MODES, help="default: auto")
    add("--clips", nargs="*", action="extend", metavar="NAME", help="only these clips; with no name, none")
    add("--nla", action="store_true", help="add the NLA's mix as one more clip")
    add("--bake-deformation", action="store_true", help="carry cloth, bendy bones and the like as shape keys")
    add("--bake-materials", action="store_true", help="turn procedural materials into textures")
    add("--preview", action="store_true", help="add a video track, so that players show who is inside")
    add("--force", action="store_true", help="replace a .blend or an input")
    add = parser.add_argument_group("adapting").add_argument
    add("--profile", metavar="NAME", help="meet a device's limits: a profile's name, or a file of your own")
    add("--triangles", metavar="N|P%")
    add("--protect", metavar="GROUP", help="a vertex group that keeps more of its triangles")
    add("--symmetry", action="store_true", help="simplify both sides alike")
    add("--bones", type=int, metavar="N")
    add("--pin", nargs="+", action="extend", metavar="BONE", help="bones that must stay")
    add("--influences", type=int, metavar="N", help="bones for each vertex")
    add("--frames", metavar="N|P%", help="for each clip")
    add("--join", action="store_true", help="make one mesh")
    add("--materials", type=int, metavar="N", help="merge materials into atlases")
    add("--texture-size", type=int, metavar="PX")
    add("--max-size", metavar="BYTES", help="such as 200kB; finds the least visible loss that fits")
    add("--lods", type=int, metavar="N", help="write N levels of detail, each with half the triangles")
