"""Hashes the source of a user's own components, so that an edit to one is not answered from the cache."""

import ast
import inspect
import json
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from imrag.runtime.files import checksum

_TARGET = re.compile(r'"_target_": "(?!imrag\.)([^"]+)"')


def code_hashes(config: Any) -> dict[str, str]:
    """Covers each foreign `_target_`'s module, and the modules beside it that it imports, directly or not."""
    hashes: dict[str, str] = {}
    for target in _TARGET.findall(json.dumps(config, ensure_ascii=False)):
        module = inspect.getmodule(pkgutil.resolve_name(target))
        if not (file := getattr(module, "__file__", None)) or module is None:
            continue
        root = Path(file).parents[module.__name__.count(".") + (Path(file).stem == "__init__")]
        # An installed package stands beside every other, so only its own modules count.
        package = module.__name__.partition(".")[0] if root.is_relative_to(sys.prefix) else None
        waiting = [module.__name__]
        while waiting:
            name = waiting.pop()
            top = name.partition(".")[0]
            if name not in hashes and top != "imrag" and package in (None, top) and (path := _file(root, name)):
                hashes[name] = checksum(path)
                waiting += _imports(path, name)
    return hashes


def _file(root: Path, module: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((path for path in (stem / "__init__.py", Path(f"{stem}.py")) if path.is_file()), None)


def _imports(path: Path, module: str) -> Iterator[str]:
    """Yields every name that may be a module which the file imports, even inside a function."""
    package = module.split(".")[: None if path.stem == "__init__" else -1]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*(package[: len(package) + 1 - node.level] if node.level else ()), *filter(None, [node.module])]
            yield from (".".join(parts) for parts in (base, *([*base, alias.name] for alias in node.names)) if parts)
