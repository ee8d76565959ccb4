"""Finds a model, names its exact version, and downloads it, all without loading it."""

from functools import cache
from pathlib import Path, PurePosixPath

from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

from imrag.errors import ModelError, first_line
from imrag.runtime.files import digest
from imrag.runtime.hub import notice_offline

_NOT_FOR_TORCH = frozenset({".h5", ".msgpack", ".ot", ".onnx", ".onnx_data", ".gguf", ".tflite", ".pth", ".ckpt"})
_EXPORTS = frozenset({"onnx", "openvino", "coreml", "original", "runs"})


def identity(name: str) -> str:
    """Returns a Hub model's commit, or a hash of a folder's files, so that caches go stale with the model."""
    folder = Path(name)
    if not folder.is_dir():
        return _commit(name)
    if not (folder / "config.json").is_file():
        raise ModelError(f"cannot load model '{name}': the folder has no config.json")
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])


@cache
def _commit(name: str) -> str:
    notice_offline()
    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except HFValidationError as error:
        raise ModelError(f"cannot load model '{name}': it is neither a folder nor a Hub name") from error
    except LocalEntryNotFoundError as error:
        raise ModelError(
            f"cannot load model '{name}': it is not a folder or in the local cache, "
            "and the Hugging Face Hub is unreachable or refuses it"
        ) from error
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        raise ModelError(f"cannot load model '{name}' from the Hugging Face Hub: {first_line(error)}") from error


def download(name: str) -> str:
    """Returns the model's folder in the Hub's cache."""
    identity(name)
    try:
        return str(snapshot_download(name, allow_patterns=needed(list_repo_files(name))))
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        raise ModelError(f"cannot download model '{name}': {first_line(error)}") from error


def needed(files: list[str]) -> list[str]:
    """A repository often holds the same weights in five formats."""
    paths = [path for path in map(PurePosixPath, files) if path.parts[0] not in _EXPORTS]
    safe = {path.parent for path in paths if path.suffix == ".safetensors"}
    return [
        str(path)
        for path in paths
        if path.suffix not in _NOT_FOR_TORCH and not (path.suffix == ".bin" and path.parent in safe)
    ]
