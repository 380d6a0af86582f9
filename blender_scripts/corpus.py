"""The benchmarks' avatars and motions: in ../shared where that is, and else fetched from their authors' repositories.

corpus.json has each file's address, author and licence, and the peers' figures on record for it.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

from avatar_addon.core import drafts

PROJECT = Path(__file__).resolve().parents[1]
SHARED = PROJECT.parent / "shared"
FOLDER = (SHARED if (SHARED / "corpus").is_dir() else PROJECT / "build") / "corpus"
NODE_TOOLS = PROJECT / "avatar_addon" / "player" / "node_modules" / ".bin"
MANIFEST = json.loads(Path(__file__).with_name("corpus.json").read_text(encoding="utf-8"))


def fetch(
    folder: Path = FOLDER,
    entries: Iterable[dict[str, Any]] = MANIFEST["files"],
    host: str = "https://raw.githubusercontent.com",
) -> None:
    """Those that are not there yet. The few that the corpus has saved again have no checksum."""
    for entry in (entry for entry in entries if not (folder / entry["file"]).exists()):
        print(f"Fetching {entry['file']}, by {entry['author']} ({entry['licence']})", file=sys.stderr)
        with drafts.writing(folder) as unplaced, tempfile.TemporaryDirectory() as temporary:
            names = {**entry.get("companion_files", {}), entry["file"]: entry["path"]}
            for name, path in names.items():
                with urlopen(f"{host}/{entry['repo']}/{entry['commit']}/{quote(path)}", timeout=120) as reply:
                    Path(temporary, Path(name).name).write_bytes(reply.read())
            draft = Path(temporary, Path(entry["file"]).name)
            if "sha256" in entry and hashlib.sha256(draft.read_bytes()).hexdigest() != entry["sha256"]:
                sys.exit(f"{entry['file']} is not the file that the benchmarks were made with.")
            if "transform" in entry:
                subprocess.run([NODE_TOOLS / "gltf-transform", entry["transform"], draft, draft], check=True)
            for name in names:
                unplaced.write(folder / name, Path(temporary, Path(name).name).read_bytes())
