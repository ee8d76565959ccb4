"""Fetches a model from the Hub without loading it."""

from pathlib import PurePosixPath

from huggingface_hub import list_repo_files, snapshot_download

from imrag.errors import ModelError, first_line
from imrag.models.identity import identity

_NOT_FOR_TORCH = frozenset({".h5", ".msgpack", ".ot", ".onnx", ".onnx_data", ".gguf", ".tflite", ".pth", ".ckpt"})
_EXPORTS = frozenset({"onnx", "openvino", "coreml", "original", "runs"})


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
