"""Finds out whether the Hugging Face Hub can be reached, and moves runs to and from it."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath

from imrag.errors import RunError, first_line
from imrag.runtime import progress

SCHEME = "hf://"
PRETRAINED = "pretrained"
"""It names the run that comes with the package, unless a run of the user's has that name."""
_SECONDS = 10


@cache
def notice_offline() -> None:
    """Ask once. Without a network, the Hub's client would retry each file for minutes before it tried its cache."""
    import httpx2
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE:
        return
    try:
        get_session().head(constants.ENDPOINT, timeout=_SECONDS)
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        progress.warn("the Hugging Face Hub cannot be reached, so only what is downloaded already is used")
        os.environ["HF_HUB_OFFLINE"] = "1"
        constants.HF_HUB_OFFLINE = True
        if "datasets" in sys.modules:
            sys.modules["datasets"].config.HF_HUB_OFFLINE = True
    except httpx2.HTTPError:
        # Something answers there, and the download itself will say what is wrong.
        pass


@cache
def run_folder(path: str) -> Path:
    """Returns the folder that `run=` names. A run on the Hub is downloaded, without the exported roles."""
    if path == PRETRAINED and not (Path(path) / "run.json").exists():
        return Path(__file__).parents[1] / PRETRAINED
    if not path.startswith(SCHEME):
        return Path(path).expanduser()
    from huggingface_hub import snapshot_download

    notice_offline()
    name, _, revision = path.removeprefix(SCHEME).rstrip("/").partition("@")
    try:
        return Path(snapshot_download(name, revision=revision or None, allow_patterns=["run/*"])) / "run"
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        raise RunError(f"cannot download {path} from the Hugging Face Hub: {first_line(error)}") from error


def push(files: Mapping[str, Path], address: str, *, private: bool) -> None:
    """Uploads each file under its name, in one commit that also drops what is left of an earlier run."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    api = HfApi()
    try:
        name = api.create_repo(address.removeprefix(SCHEME).rstrip("/"), private=private, exist_ok=True).repo_id
        # One that exists already stays as visible as it was.
        if private and not api.model_info(name).private:
            raise RunError("that repository is public; make it private, choose another name, or add private=false")
        held = api.list_repo_files(name)
        roles = {PurePosixPath(file).stem for file in held if file.startswith("run/") and file.endswith(".safetensors")}
        ours = {"run", "monologues.parquet", *roles}
        stale = [file for file in held if file.partition("/")[0] in ours and file not in files]
        added = [CommitOperationAdd(*pair) for pair in files.items()]
        api.create_commit(name, [*map(CommitOperationDelete, stale), *added], commit_message="Upload an imrag run")
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        raise RunError(f"cannot push to {address}: {first_line(error)}") from error
