"""Credits as a glTF's asset and a VRM's meta state them."""

import json
from collections.abc import Mapping
from typing import Any

CREDITS = "avaportCredits"
"""The key in the asset's extras under which Avaport writes the credits, term by term."""


def notice_of(credits: Mapping[str, str]) -> str:
    """All credits in one line, for the asset's "copyright"."""
    parts = []
    for term, text in credits.items():
        if text:
            parts.append(text if term == "copyright" else f"{term}: {text}")
    return "; ".join(parts)


def term_as_text(value: Any) -> str:
    """A JSON value of a VRM's meta."""
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
