"""Paths as Windows, macOS and Linux each need them, and as people should see them."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from .errors import AvaportError

_LONG_PREFIX = "\\\\?\\"
_LONG_SHARE_PREFIX = _LONG_PREFIX + "UNC\\"
_SHARE_PREFIX = "\\\\"
_LONGEST_PLAIN_PATH = 200
"""Windows stops at 260 letters, and the drafts and companions of a file have longer paths than its own."""
_BARRED_ON_WINDOWS = re.compile(r'[<>:"|?*\x00-\x1f]|[. ]\Z')
_DEVICES = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_LONGEST_STEM_LETTERS = 60
_QUOTED_FOLDER = re.compile(
    r"""
    (?<![^\s(]) (?P<quote>["'])     # a quote that opens
    (?:file:|[A-Za-z]:|\.\.)? [/\\]  # the start of a path
    (?:(?!(?P=quote)).)* [/\\]      # all up to the last separator inside the quotes
    """,
    re.VERBOSE,
)


def unlimited(path: Path) -> Path:
    """On Windows, the form of a path that may have any length, and so may all that lie below it."""
    if sys.platform != "win32":
        return path
    text = os.path.abspath(plain_text(str(path)))  # noqa: PTH100 - this form allows no "..", and abspath removes them
    if text.startswith(_SHARE_PREFIX):
        return Path(_LONG_SHARE_PREFIX + text.removeprefix(_SHARE_PREFIX))
    return Path(_LONG_PREFIX + text)


def usable(path: Path) -> Path:
    """In the plain form, which every library takes, unless it is too long for Windows that way."""
    if sys.platform != "win32":
        return path
    plain = Path(plain_text(str(path)))
    return unlimited(plain) if len(str(plain.absolute())) > _LONGEST_PLAIN_PATH else plain


def whole(path: Path) -> Path:
    """From the root. On Windows links are not followed, since that fails on some virtual drives."""
    if sys.platform == "win32":
        return usable(Path(os.path.abspath(path)))  # noqa: PTH100
    return Path(os.path.realpath(path))


def are_same(path: Path, other: Path) -> bool:
    """By the disk, which knows of links and of case. What does not exist is the same as nothing."""
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False


def plain_text(text: str) -> str:
    """With the paths in it as they were before `unlimited`."""
    return text.replace(_LONG_SHARE_PREFIX, _SHARE_PREFIX).replace(_LONG_PREFIX, "")


def without_folders(text: str, known: Iterable[Path] = ()) -> str:
    """A message for others to read. Paths below the `known` folders become relative, and other quoted ones names."""
    text = plain_text(text)
    for folder in sorted((plain_text(str(folder)) for folder in known), key=len, reverse=True):
        text = text.replace(folder + os.sep, "")
    return _QUOTED_FOLDER.sub(r"\g<quote>", text)


def check_name(path: Path) -> None:
    """Windows would take some names for a device or a hidden stream, and would change others in silence."""
    if sys.platform != "win32":
        return
    names = path.parts[1:] if path.anchor else path.parts
    for name in names:
        if name != ".." and (_BARRED_ON_WINDOWS.search(name) or _DEVICES.fullmatch(name)):
            raise AvaportError(f'Windows cannot have a file or folder named "{name}"; choose another name.')


def portable_stem(name: str) -> str:
    """Any name, such as an avatar's or an image's, as the stem of a file that every system can have."""
    stem = re.sub(r"[^\w-]", "_", name)[:_LONGEST_STEM_LETTERS]
    return f"{stem}_" if not stem or _DEVICES.fullmatch(stem) else stem


def last_name(text: str) -> str:
    """The file's own name, if the text is a whole path of any system. Other text stays as it is."""
    path = PureWindowsPath(text.removeprefix("file:"))
    return path.name if path.root and path.name else text


def folded(name: str) -> str:
    """Names that fold alike are one name on the usual disks of Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def find_file(folder: Path, reference: str) -> Path | None:
    """The file that a document names by a relative path, with either separator, and in any case if none is exact."""
    path = usable(folder / reference.replace("\\", "/"))
    try:
        found = _on_disk(path)
        return found if found and found.is_file() else None
    except (OSError, ValueError):  # the name is too long, or holds what no name can
        return None


def _on_disk(path: Path) -> Path | None:
    """The path with each name spelt as the disk has it."""
    if path.exists():
        return path
    parent = _on_disk(path.parent) if path.parent != path else None
    if not parent or not parent.is_dir():
        return None
    if path.name == "..":
        return parent / path.name
    return next((entry for entry in sorted(parent.iterdir()) if folded(entry.name) == folded(path.name)), None)
