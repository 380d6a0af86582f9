"""The commands and their options."""

import argparse
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NoReturn, TextIO

from .. import __version__
from ..core.errors import SettingsError
from ..core.option_kinds import Choice, Count, Kind, Names, Number, Switch
from ..core.options import OPTIONS, Option, Settings
from ..jobs import catalogue
from ..jobs.pipeline import registry


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f'{message[0].upper()}{message[1:]}. See "{self.prog} --help".')


def parse(arguments: list[str], output: TextIO) -> tuple[str, Settings, dict[str, Any]]:
    """The job's name, its settings, and its own arguments. Help is printed to `output`."""
    with redirect_stdout(output):
        values = vars(_parser().parse_args(arguments))
    job = values.pop("command")
    options = {name: values.pop(name) for name in OPTIONS if name in values}
    job_arguments = {name: value for name, value in values.items() if name not in {"json", "verbose"}}
    return job, Settings.from_options(options), job_arguments


def command_names() -> list[str]:
    (commands,) = (action for action in _parser()._actions if action.dest == "command")
    return list(commands.choices or ())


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
        subparser.add_argument("--verbose", action="store_true", help="show Blender's own messages, and tracebacks")
        _add_options(subparser, catalogue.options_of(name))
        return subparser

    command("convert", "export, import and adapt; extensions choose the formats", ("source", "IN"), output="OUT")

    command("verify", "re-import a file and compare it with its source", ("source", "SOURCE"), ("file", "FILE.mp4"))

    command("info", "contents and bytes per part; needs no Blender", ("source", "FILE.mp4"))

    check = command("check", "compare an avatar with a device's limits, a world or H-Anim", ("source", "IN"))
    check.add_argument(
        "--world", metavar="WORLD", help="test its conventions, and its budget unless --profile is given"
    )
    check.add_argument("--hanim", action="store_true", help="report the level of articulation, and faults")

    retarget = command("retarget", "add other skeletons' clips to an avatar", ("sources", "CLIPS"), output="OUT")
    retarget.add_argument("--onto", type=Path, required=True, metavar="AVATAR")
    retarget.add_argument("--in-place", action="store_true", help="take the travel out of the clips")
    retarget.add_argument(
        "--no-contacts", dest="contacts", action="store_false", help="hold only the feet; limbs may pass through things"
    )

    teleport = command(
        "teleport", "carry an avatar to a world, or a look onto a template", ("source", "IN"), output="OUT"
    )
    where = teleport.add_mutually_exclusive_group(required=True)
    where.add_argument("--to", dest="world", metavar="WORLD", help="a world's name, or a file of your own")
    where.add_argument("--onto", type=Path, metavar="TEMPLATE", help="the avatar that takes the look of IN, a sidecar")
    teleport.add_argument(
        "--proportions", action="store_true", help="take a look's proportions also onto a template of another style"
    )
    mix = command(
        "mix", "make one clip of several: in turn, in layers, along a path", ("source", "AVATAR"), output="OUT"
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    mix.add_argument(
        "--play", metavar="CLIP[=SECONDS]", help="names, labels or files, in turn, under the layers", **several
    )
    mix.add_argument(
        "--layer",
        dest="layers",
        metavar="CLIP[:PART[:WEIGHT]]",
        help="all, upper, lower, leftArm, head, face, a bone...; later ones win",
        **several,
    )
    mix.add_argument("--reach", metavar="HAND=POINT[@START-END]", help="as in right-hand=0.3,-0.4,1.2", **several)
    mix.add_argument("--along", metavar="CURVE|X,Y", help="a curve of the scene, or points", **several)
    mix.add_argument("--speed", type=float, metavar="M/S", help="default: the clip's own")
    for humanoid in (retarget, teleport, mix):
        humanoid.add_argument(
            "--bone-map", type=Path, metavar="FILE", help="the avatar's bones, as the panel saves them"
        )

    rig = command("rig", "give a bare mesh a humanoid skeleton and weights", ("source", "MESH"), output="OUT")
    rig.add_argument("--markers", type=Path, metavar="FILE", help="a TOML file of joints that overrule the guess")

    command("scan", "turn depth frames or point clouds into a rigged avatar", ("folder", "FOLDER"), output="OUT")

    create = command("create", "generate a character from a recipe, a seed or a look", output="OUT")
    create.add_argument("source", type=Path, nargs="?", metavar="RECIPE.toml|LOOK.mpegv.xml")
    create.add_argument("--library", dest="parts", type=Path, metavar="FOLDER", help="hair and clothes of your own")
    create.add_argument("--seed", type=int, metavar="N", help="chooses what the recipe leaves open")

    command("dress", "fit garments or hair to a humanoid", ("source", "AVATAR"), ("sources", "GARMENT"), output="OUT")

    speak = command("speak", "add a clip of speech, with gestures and gaze", ("source", "AVATAR"), output="OUT")
    speak.add_argument("--text", metavar="TEXT", help="the words, with marks such as [wave] and [happy]")
    speak.add_argument("--audio", type=Path, metavar="FILE", help="a recording, in place of a made voice")
    speak.add_argument("--voice", metavar="NAME", help="one of Piper's, or its .onnx file")

    serve = command("serve", "run the service in which people compose messages", ("folder", "LIBRARY"))
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes any free one")
    serve.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="default: only this machine")
    serve.add_argument("--scheduler", metavar="ADDRESS", help="render on a Dask cluster that shares the folder")

    pack = command("pack", "put any XML scene into an MP4; needs no Blender", ("source", "SCENE"), output="OUT.mp4")
    pack.add_argument(
        "--tolerance", dest="within", type=float, default=1.0, metavar="MM", help="0 keeps every value (default: 1)"
    )
    command("unpack", "give a packed scene's document back", ("source", "FILE.mp4"), output="SCENE")

    formats = ", ".join(each.name for each in registry.WRITTEN.values())
    batch = command("batch", "convert a whole tree of files", ("folder", "FOLDER"), output="FOLDER")
    batch.add_argument("--format", default="mp4", metavar="TYPE", help=f"one of {formats} (default: mp4)")
    batch.add_argument("--jobs", type=int, metavar="N", help="Blender processes (default: one for each core, up to 8)")
    batch.add_argument("--timeout", type=float, metavar="SECONDS", help="give up on a file after this long")
    batch.add_argument("--verify", action="store_true", help="verify each .mp4 against its source")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster")

    view = command("view", "play an avatar in a browser", ("source", "FILE.mp4"))
    view.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    view.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")
    view.add_argument("--save", type=Path, metavar="FOLDER", help="write a static site in place of serving")

    render = command("render", "turn a message into a video, or a .blend", ("source", "MESSAGE.toml"), output="OUT.mp4")
    render.add_argument("--draft", action="store_true", help="small and quick")
    render.add_argument("--cycles", action="store_true", help="slow, but with normal maps and metal")

    sprites = command("sprites", "render a clip into a sheet with a JSON index", ("source", "IN"), output="SHEET.png")
    sprites.add_argument("--clip", metavar="NAME", help="a name or a shared label (default: Walk, else the first)")
    sprites.add_argument("--directions", type=int, choices=(4, 8), default=8)
    sprites.add_argument("--size", type=int, default=128, metavar="PX", help="a sprite's side (default: 128)")
    sprites.add_argument("--count", type=int, default=8, metavar="N", help="sprites in each direction (default: 8)")

    demo = command("demo", "build a sample avatar, export it and bring it back")
    demo.add_argument("-o", "--output", dest="folder", type=Path, default=Path("demo"), metavar="FOLDER")
    return parser


def _add_options(parser: argparse.ArgumentParser, options: list[Option]) -> None:
    groups = {step: parser.add_argument_group(step) for step in dict.fromkeys(option.step for option in options)}
    for option in options:
        text = option.help[0].lower() + option.help[1:].replace("%", "%%")
        groups[option.step].add_argument(option.flag, help=text, **_syntax(option.kind))


def _syntax(kind: Kind) -> dict[str, Any]:
    match kind:
        case Switch():
            return {"action": "store_true"}
        case Choice():
            return {"choices": kind.values}
        case Names():
            return {"metavar": kind.metavar, "nargs": "*" if kind.may_be_empty else "+", "action": "extend"}
    return {"metavar": kind.metavar, "type": {Number: float, Count: int}.get(type(kind), str)}
