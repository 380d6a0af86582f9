"""Find a model's files: in the user's folder, or else at the model hub, which keeps them after the first time."""

import os
from pathlib import Path
from typing import Any

from ...core import network
from ...core.errors import AvaportError
from ...core.steps import Progress
from ...core.tables import users_folder


def _own_folder() -> Path:
    return Path(os.environ.get("AVAPORT_MODELS") or users_folder("models"))


def installed_files(repository: str, pattern: str) -> list[Path]:
    """Those with such a name that `model_file` need not fetch. The user's own come first."""
    from huggingface_hub.constants import HF_HUB_CACHE

    fetched = Path(HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}" / "snapshots"
    return [path for folder in (_own_folder(), fetched) for path in sorted(folder.rglob(pattern))]


def model_file(repository: str, name: str, progress: Progress) -> Path:
    folder = _own_folder()
    own_copies = (folder / repository / name, folder / Path(repository).name / name, folder / Path(name).name)
    for path in own_copies:
        if path.is_file():
            return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    cached = try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)

    network.require_access(f'Fetching "{Path(name).name}"')

    class ProgressBar(tqdm):
        """The hub's client reports to a bar. This one passes that on, and prints nothing."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0))

        def display(self, *_arguments: Any, **_options: Any) -> None:
            progress(self.n / self.total if self.total else 0.0)

    try:
        return Path(hf_hub_download(repository, name, tqdm_class=ProgressBar))
    except Exception as error:  # the hub's client raises those of several libraries
        raise AvaportError(
            f'"{Path(name).name}" could not be fetched from {repository} ({type(error).__name__}); check its name and '
            f'the connection, or put the file in "{folder}".'
        ) from error
