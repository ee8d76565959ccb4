"""Addresses of the form hf://OWNER/NAME:PART, which name a split or a file of a data set on the Hugging Face Hub."""

from pathlib import Path

from imrag.errors import ConfigError, DataError, first_line
from imrag.runtime.hub import SCHEME, notice_offline


def hub_address(source: str) -> tuple[str | None, str]:
    """Returns the data set and the part. Any other source has no data set, and is its own part."""
    if not source.startswith(SCHEME):
        return None, source
    name, _, part = source.removeprefix(SCHEME).partition(":")
    if not part:
        raise ConfigError(f"{source} names no split or file; write {SCHEME}OWNER/NAME:train")
    return name, part


def local_file(source: str) -> Path:
    name, part = hub_address(source)
    if name is None:
        return Path(source).expanduser()
    from huggingface_hub import hf_hub_download

    notice_offline()
    try:
        return Path(hf_hub_download(name, part, repo_type="dataset"))
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        raise DataError(f"cannot download {source}: {first_line(error).rstrip('.')}. A local file will do") from error
