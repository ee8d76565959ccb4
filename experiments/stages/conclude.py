"""The last stage of training on one's own documents: it keeps the better agent, and fits the check to it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import PositiveFloat

from imrag.data.splits import fingerprint
from imrag.errors import ConfigError
from imrag.evaluation.results import read_results
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import load_weights, trained_weights
from imrag.reasoner.calibrated import Calibrated
from imrag.reporting.tables import percent
from imrag.runtime.runs import Run
from imrag.training.calibration import cases, fit

_STAGES = ("before_training", "eval")


@dataclass(frozen=True, kw_only=True)
class Conclude:
    """`run=DIR` then loads the earlier agent unless F1 rose significantly. `ask` and `serve` use the fitted check."""

    trains: ClassVar[None] = None

    check: Calibrated
    firmness: PositiveFloat = 100.0
    """How hard the fit holds the check to its own weights. Model-written labels are noisy, so it is high."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if parts.config["run"] is None or not all(parts.config["stages"][name]["enabled"] for name in _STAGES):
            raise ConfigError("stages.conclusion compares with an earlier agent: it needs run=DIR and both evaluations")
        inputs = {group: parts.config[group] for group in ("agent", *parts.takes("agent")) if group != "corpus"}
        return inputs | {"corpus": parts.corpus.hash, "questions": fingerprint(parts.data.everything)}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        run = Run(Path(parts.config["out"]).expanduser())
        earlier, trained = (read_results(run.stage(name)) for name in _STAGES)
        before, after = earlier.metrics, trained.metrics
        # A gain within the noise of a few model-written questions can hide a large loss on a person's own.
        if not (improved := trained.compare(earlier).low > 0):
            load_weights(parts, trained_weights(parts.config))
        asked = list(cases(parts.data.validation))
        monologues = parts.agent().run([case.question for case in asked])
        measured = zip(asked, monologues, self.check.measure(monologues), strict=True)
        # Documents repeat themselves, so an answer may be rightly found without its gold passage.
        judged = [(found.features, case.matches(monologue)) for case, monologue, found in measured if found.features]
        can_fit = len({is_right for _, is_right in judged}) > 1
        kinds = {"all": (before, after)} | {k: (before["by_type"][k], row) for k, row in after["by_type"].items()}
        table = {
            "title": f"F1 on held-out, model-written questions. The {'new' if improved else 'earlier'} agent is kept",
            "header": ["", "questions", "before", "after"],
            "rows": [
                [kind, str(new["n"]), percent(old["f1"]), percent(new["f1"])] for kind, (old, new) in kinds.items()
            ],
        }
        return {
            "checkpoint": None if improved else "untrained",
            "weights": fit(judged, self.check.weights, self.firmness) if can_fit else self.check.weights,
            "tables": [table],
        }
