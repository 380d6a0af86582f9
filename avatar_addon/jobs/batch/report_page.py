"""A batch's report as one HTML page that needs no other file."""

import os
from html import escape
from pathlib import Path
from urllib.parse import quote

from ...core.report import Report
from .pools import Outcome

_STYLE = """
:root { color-scheme: light dark; color: #1b1d22; background: #fff;
  --quiet: #565c68; --link: #0b57c2; --failure: #b3151b; --warning: #7d4b00 }
@media (prefers-color-scheme: dark) {
  :root { color: #e8eaee; background: #16181d;
    --quiet: #aab1bd; --link: #8fbcff; --failure: #ff9d96; --warning: #f0bd62 }
}
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5rem auto; max-width: 72rem; padding: 0 1rem }
table { border-collapse: collapse; table-layout: fixed; width: 100% }
th, td { padding: .5rem; text-align: left; vertical-align: top; overflow-wrap: anywhere }
tbody tr { border-top: 1px solid #8886 }
th.picture { width: 128px } th.holds { width: 9rem } th.files { width: 22% } th.deviation { width: 10rem }
img { display: block; max-width: 100%; background: #8883; border-radius: 6px }
p { margin: 0 0 .4rem }
a { color: var(--link) }
small, .key { color: var(--quiet) } small { display: block }
.failure { color: var(--failure) } .warning { color: var(--warning) }
.failure, .warning { border-left: 3px solid; padding-left: .5rem }
@media (max-width: 56rem) {
  table, tbody { display: block }
  thead, td:empty { display: none }
  tbody tr { display: flex; flex-wrap: wrap; gap: .5rem 1rem; padding: .75rem 0 }
  td { flex: 1 1 8rem; min-width: 0; padding: 0 }
  td.avatar { flex-basis: 100%; order: -1 } td.files { flex-basis: 14rem }
  td[data-heading]::before { content: attr(data-heading); display: block; font-weight: bold }
}
"""
# Browsers ignore `download` on a page that is opened from disk, and would give the avatar to their video player.
_SCRIPT = r"""
for (const link of location.protocol === "file:" ? document.querySelectorAll("a[href$='.mp4' i]") : []) {
  const note = document.createElement("small");
  note.role = "status";
  link.parentNode.append(note);
  link.onclick = (event) => {
    event.preventDefault();
    const path = new URLSearchParams("path=" + link.pathname.replaceAll("+", "%2B")).get("path");
    note.textContent = `It is on this computer: ${path.replace(/^\/(?=\w:)/, "")}. Play it with "avaport view".`;
  };
}
"""
_HEADINGS = {"holds": "Holds", "files": "Files", "deviation": "Largest deviation"}
_KEY = (
    "The largest deviation is how far the result strays from its source, in millimetres on an avatar 1.75 m tall. "
    "An .mp4 here is an avatar: play it with <code>avaport view</code>, since a video player cannot."
)


def page(outcomes: dict[Path, Outcome], counts: dict[str, int]) -> bytes:
    """Failures come first, and then files with warnings."""
    names = sorted(outcomes, key=lambda name: _urgency(outcomes[name].report))
    rows = "".join(_row(name, outcomes[name]) for name in names)
    summary = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    if warned := count_warned(outcomes):
        summary += f"; {warned:,} with warnings"
    headings = "".join(f'<th class="{column}">{heading}</th>' for column, heading in _HEADINGS.items())
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Avaport batch</title><link rel="icon" href="data:,"><style>{_STYLE}</style></head>
<body><h1>Avaport batch</h1><p id="summary">{summary}</p><p class="key">{_KEY}</p>
<table><thead><tr><th class="picture" aria-label="Picture"></th><th>Avatar</th>{headings}</tr></thead><tbody>
{rows}</tbody></table>
<script>{_SCRIPT}</script></body></html>
""".encode(errors="replace")


def count_warned(outcomes: dict[Path, Outcome]) -> int:
    return sum(1 for outcome in outcomes.values() if outcome.report.warnings)


def _urgency(report: Report) -> tuple[bool, bool]:
    """The most urgent sorts first."""
    return report.ok, not report.warnings


def _row(name: Path, outcome: Outcome) -> str:
    picture = ""
    if outcome.thumbnail:
        picture = f'<img alt="" width="128" src="data:image/png;base64,{escape(outcome.thumbnail)}">'
    notes = _notes(name, outcome.report)
    figures = _figures(outcome.report)
    if any(figures.values()):
        span = 1
        cells = "".join(_cell(column, text) for column, text in figures.items())
    else:  # a file that failed outright has no figures, so its message gets their room
        span = 1 + len(figures)
        cells = ""
    return f'<tr><td>{picture}</td><td class="avatar" colspan="{span}">{notes}</td>{cells}</tr>\n'


def _notes(name: Path, report: Report) -> str:
    notes = [f"<p><b>{escape(name.as_posix())}</b></p>"]
    notes += [f'<p class="failure"><b>Failed:</b> {escape(text)}</p>' for text in report.failures]
    notes += [f'<p class="warning"><b>Warning:</b> {escape(text)}</p>' for text in report.warnings]
    return "".join(notes)


def _figures(report: Report) -> dict[str, str]:
    """The HTML under each of the headings."""
    counts = [_counted(count, what) for what, count in report.contents.items() if count]
    links = [_link(Path(path), size) for path, size in report.files.items()]
    errors_mm = {"measured": report.error_mm, "verified": report.errors_mm.get("verified_mm")}
    errors_mm |= {change.kind: change.error_mm or None for change in report.changes}
    deviations = [f"{escape(what)} {mm:.2f}&nbsp;mm" for what, mm in errors_mm.items() if mm is not None]
    return {"holds": "<br>".join(counts), "files": "".join(links), "deviation": "<br>".join(deviations)}


def _cell(column: str, html: str) -> str:
    return f'<td class="{column}" data-heading="{_HEADINGS[column]}">{html}</td>'


def _counted(count: int, plural: str) -> str:
    singular = "mesh" if plural == "meshes" else plural.removesuffix("s")
    return f"{count:,} {singular if count == 1 else plural}".replace("_", " ")


def _link(path: Path, size: int) -> str:
    address = quote(os.fsencode(path.as_posix()))
    return f'<p><a href="{address}" download>{escape(path.name)}</a> <small>{size:,} bytes</small></p>'
