"""Names as the kernel has them: UTF-8, each with a zero byte after it."""

from collections.abc import Iterable

from ...core.errors import DamagedFileError
from ...geometry.arrays import Array


def encode_names(names: Iterable[str]) -> bytes:
    return "".join(name.replace("\0", "") + "\0" for name in names).encode("utf-8", "replace")


def decode_names(text: Array) -> list[str]:
    try:
        return text.tobytes().decode().split("\0")[:-1]
    except UnicodeDecodeError as error:
        raise DamagedFileError("a name is not UTF-8") from error
