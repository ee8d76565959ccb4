"""Writes docs/reference.md from the configs and the components' signatures: python scripts/reference.py"""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from imrag.loading.components import components_in, defaults_of, target_of
from imrag.loading.compose import recipes
from imrag.models.generator import TextGenerator
from imrag.retrieval.dense import Dense
from imrag.retrieval.search_loop import SearchLoop
from imrag.training.hf_trainer import Schedule
from imrag.training.learner import Settings

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"

_CONF = resources.files("imrag.conf")
_GROUPS = "agent questioner answerer retriever refiner reward algorithm check vision data corpus stages"
_SHARED = {"Model": TextGenerator, "Loop": SearchLoop, "RL": Settings, "Schedule": Schedule, "Dense": Dense}
_OPENING = """\
# Config reference

`python scripts/reference.py` generates this page from the code. Choose an option as `GROUP=OPTION`, and set its keys as
`GROUP.KEY=VALUE`. `--cfg job` prints every key of a command, and `imrag COMMAND --help` those outside the groups.
"""


def _attribute_docs(target: Any) -> dict[str, str]:
    docs = {}
    for base in reversed(getattr(target, "__mro__", ())):
        if base.__module__.startswith("imrag."):
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            for node, after in pairwise(getattr(definition, "body", ())):
                if isinstance(node, ast.AnnAssign) and isinstance(after, ast.Expr):
                    docs[ast.unparse(node.target)] = ast.literal_eval(after.value)
    return docs


class _Page:
    """Says each thing once: a key's meaning, and a component's keys."""

    def __init__(self) -> None:
        self._said: set[tuple[str, str]] = set()
        self._listed: dict[Any, str] = {}

    def keys(self, values: dict[str, Any], target: Any) -> str:
        docs, shown = _attribute_docs(target), []
        for key, value in values.items():
            text = value if isinstance(value, str) and len(value) < 50 else json.dumps(value, separators=(",", ":"))
            meaning = docs.get(key, "") * ((key, docs.get(key, "")) not in self._said)
            self._said.add((key, docs.get(key, "")))
            shown.append(f"`{key}={text if len(text) < 50 else '...'}`" + f" ({meaning.rstrip('.')})" * bool(meaning))
        return ", ".join(shown) + "." * bool(shown)

    def component(self, option: str, node: dict[str, Any]) -> str:
        target = target_of("", node)
        values = {key: value for key, value in node.items() if not isinstance(value, dict) and key != "_target_"}
        values = {key: value for key, value in values.items() if key not in ("defaults", "after", "enabled")}
        if target in self._listed:
            return f"As `{self._listed[target]}`. {self.keys(values, target)}"
        self._listed[target] = option
        bases = {name: base for name, base in _SHARED.items() if isinstance(target, type) and issubclass(target, base)}
        inherited = [item for base in bases.values() for item in defaults_of(base).items()]
        own = {key: value for key, value in defaults_of(target).items() if (key, value) not in inherited} | values
        purpose = (inspect.getdoc(target) or "").partition("\n")[0]
        purpose = "" if re.match(r"\w+\(", purpose) else purpose
        return f"{' '.join(f'[{name}]' for name in bases)} {purpose} {self.keys(own, target)}"

    def option(self, group: str, name: str, config: dict[str, Any]) -> Iterator[str]:
        config = config.get(group, config)
        parts = [
            f"{f'`{key[1:]}`: ' * bool(key)}{self.component(f'{group}={name}{key}', node)}"
            for key, node in components_in("", config)
        ]
        if not parts:
            plain = {key: value for key, value in config.items() if key not in ("defaults", "_target_")}
            parts = [self.keys(plain, None)] * bool(plain)
        bases = [f"`{base}`" for base in config.get("defaults", ()) if isinstance(base, str) and base != "_self_"]
        yield " ".join(
            f"- **{name}** {'Builds on ' * bool(bases)}{', '.join(bases)}{'.' * bool(bases)} {' '.join(parts)}".split()
        )

    def lines(self) -> Iterator[str]:
        yield from (_OPENING, "## experiment\n", *(f"- **{name}** {purpose}" for name, purpose in recipes().items()))
        yield "\n## Shared keys\n\nA component has the keys of the names in brackets after it.\n"
        yield from (f"- **[{name}]** {self.keys(defaults_of(base), base)}" for name, base in _SHARED.items())
        for group in _GROUPS.split():
            yield f"\n## {group}\n"
            options = {file.name[:-5]: _read(group, file.name) for file in (_CONF / group).iterdir()}
            if group == "stages":
                options |= _read("agent_stages", "self_rag.yaml") | _read("train.yaml")["stages"]
                options["reader"] = {
                    "_target_": _read("experiment", "multihop_cpu.yaml")["stages"]["reader"]["_target_"]
                }
            # An option that changes nothing comes first, so that the others can refer to it.
            for name in sorted(options, key=lambda name: (len(str(options[name])), name)):
                yield from self.option(group, name, options[name])


def _read(*path: str) -> dict[str, Any]:
    return dict(yaml.safe_load(_CONF.joinpath(*path).read_text("utf-8")))


def reference() -> str:
    return "\n".join(_Page().lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
