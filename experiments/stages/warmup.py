"""The stage that warms the Questioner up."""

from pathlib import Path
from typing import Any, ClassVar, cast

from imrag.data.splits import training_examples
from imrag.loading.parts import Parts
from imrag.reasoner.questioner import Questioner
from imrag.training.supervised.warm_up import WarmUp

from .inputs import has_trainable_questioner, lacks_gold_passages, search_inputs


class Warmup(WarmUp):
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not has_trainable_questioner(parts) or lacks_gold_passages(parts):
            return None
        self.chosen(training_examples(parts.data, with_gold_text=True))
        return search_inputs(parts, refined=False) | {"agent": None}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        return self.fit(cast(Questioner, parts.questioner), parts.retriever, parts.data.train, parts.seed, out, work)
