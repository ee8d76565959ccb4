"""Libraries that only some users need."""

import importlib
from typing import Any

from imrag.errors import ConfigError


def require(module: str, *, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(f"this needs {module}, which is an extra: pip install 'imrag[{extra}]'") from error
