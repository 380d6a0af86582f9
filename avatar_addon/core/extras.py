"""The larger libraries that only some commands need."""

import importlib
import importlib.util

from .errors import AvaportError

_MODULES = {
    "scan": ("open3d",),
    "speech": ("piper", "onnx", "huggingface_hub", "safetensors"),
    "serve": ("starlette", "uvicorn"),
}


def has_extra(extra: str) -> bool:
    return all(importlib.util.find_spec(module) for module in _MODULES[extra])


def remedy_for(extra: str) -> str:
    return f'install the Python package with its [{extra}] extra: pip install "avaport[{extra}]"'


def need_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise AvaportError(f"{purpose} needs more libraries; {remedy_for(extra)}.")
    try:
        importlib.import_module(_MODULES[extra][0])
    except ImportError as error:
        raise AvaportError(f"{purpose} cannot start ({error}); install the libraries that the README lists.") from error
