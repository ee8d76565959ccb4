"""Decides what of a run may leave the machine: in an export, a push or a tracker."""

import re
from pathlib import Path
from typing import Any

from imrag.runtime.runs import INCIDENTAL_KEYS, Config, flatten, is_local_path, own_targets

_PUBLIC_DATA = (None, "hotpotqa/hotpot_qa", "BeIR/hotpotqa", "framolfese/2WikiMultihopQA", "dgslibisey/MuSiQue")
_HUB_SPLIT = re.compile(
    rf"(hf://({'|'.join(_PUBLIC_DATA[1:])}):)?(train|validation|test)(\[[-\d%:]*\])?|hf://osunlp/HippoRAG_2:\w+\.json"
)


def has_public_text(config: Config) -> bool:
    """Only generated data and the benchmarks on the Hub are known to be public. Any file may be the user's own."""
    leaves = [(key, value) for key, value in flatten(config) if value is not None]
    return not any(
        key == "index"
        or (key.startswith("retriever.") and key.endswith(".url"))
        or (key.endswith("_target_") and value not in own_targets())
        or (key in ("data.hub", "corpus.hub") and value not in _PUBLIC_DATA)
        or (re.match(r"data\.(train|eval)\b|corpus\.path", key) and not _HUB_SPLIT.fullmatch(str(value)))
        for key, value in leaves
    )


def shareable(config: Config) -> Config:
    """Returns the config without what is particular to this machine."""
    kept = {key: value for key, value in config.items() if key not in INCIDENTAL_KEYS}
    if isinstance(run := kept.get("run"), str) and "://" not in run:
        kept["run"] = str(Path(run).absolute())
    return dict(without_folders(kept))


def without_folders(node: Any) -> Any:
    """Cuts each local path to `./NAME`, which cannot be mistaken for a name on the Hub."""
    if isinstance(node, dict):
        return {key: without_folders(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(without_folders, node))
    if not isinstance(node, str):
        return node
    # A list of one file, typed on the command line, stays text.
    path = node[1:-1].strip("'\" ") if node.startswith("[") and node.endswith("]") else node
    return f"./{Path(path).name}" if is_local_path(path) or path.startswith(("~/", "../")) else node
