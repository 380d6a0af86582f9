"""A batch's report as one HTML page that needs no other file."""

import os
from html import escape
from pathlib import Path
from urllib.parse import quote

from .pools import Outcome

_STYLE = """
body { font: 15px system-ui, sans-serif; margin: 2rem auto; max-width: 72rem; padding: 0 1rem }
html { color-scheme: light dark }
table { border-collapse: collapse; width: 100% }
th, td { border-top: 1px solid #8884; padding: .5rem; text-align: left; vertical-align: top; overflow-wrap: anywhere }
img { background: #8883; border-radius: 6px }
p { margin: 0 0 .3rem }
.failure { color: #d22 } .warning { color: #a60 } .figure { white-space: nowrap }
"""


def page(outcomes: dict[Path, Outcome], counts: dict[str, int], target: Path) -> bytes:
    """Failures come first."""
    ordered = sorted(outcomes.items(), key=lambda item: item[1].report.ok)
    summary = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Avaport batch</title><style>{_STYLE}</style></head>
<body><h1>Avaport batch</h1><p>{summary}</p>
<table><tr><th></th><th>Avatar</th><th>Holds</th><th>Files</th><th>Error</th></tr>
{"".join(_row(name, outcome, target) for name, outcome in ordered)}</table></body></html>
""".encode(errors="replace")


def _row(name: Path, outcome: Outcome, target: Path) -> str:
    report = outcome.report
    picture = (
        f'<img alt="" width="128" src="data:image/png;base64,{escape(outcome.thumbnail)}">' if outcome.thumbnail else ""
    )
    notes = [f"<p><b>{escape(name.as_posix())}</b></p>"]
    notes += [f'<p class="failure">{escape(text)}</p>' for text in report.failures]
    notes += [f'<p class="warning">{escape(text)}</p>' for text in report.warnings]
    holds = [f"{count:,} {what.replace('_', ' ')}" for what, count in report.contents.items() if count]
    sizes = {Path(os.path.relpath(path, target)): size for path, size in report.files.items()}
    links = [
        f'<a href="{quote(os.fsencode(path.as_posix()))}">{escape(path.name)}</a> {size:,} bytes'
        for path, size in sizes.items()
    ]
    errors = {"measured": report.error_mm, "verified": report.errors_mm.get("verified_mm")}
    errors |= {change.kind: change.error_mm or None for change in report.changes}
    figures = holds, links, [f"{escape(what)} {mm:.2f} mm" for what, mm in errors.items() if mm is not None]
    cells = "".join(f'<td class="figure">{"<br>".join(lines)}</td>' for lines in figures)
    return f"<tr><td>{picture}</td><td>{''.join(notes)}</td>{cells}</tr>\n"
