"""The stage that trains the Answerer by InFO-RAG, on the corpus's passages and no questions."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import PositiveFloat, PositiveInt

from imrag.errors import ConfigError, DataError
from imrag.loading.parts import Parts
from imrag.models.prompts import Request
from imrag.reasoner.answerer import Answerer
from imrag.runtime.chunks import in_chunks
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.training.supervised.info_rag import Kind, completion, text_at
from imrag.types import Passage

from .inputs import CHUNK

# The rest of a prompt is for the instruction, the sentence's start and the masks.
_CONTEXT_SHARE = 0.6
_DRAWS = 1000


@dataclass(frozen=True, kw_only=True)
class InFORAG(Schedule):
    """InFO-RAG's training of the Answerer, by default for the paper's 5,000 steps at its rate."""

    trains: ClassVar[str] = "answerer"
    needs_internals: ClassVar[str] = "answerer"

    examples: PositiveInt = 20_000
    learning_rate: PositiveFloat = 1e-5
    batch_size: PositiveInt = 4
    save_every: PositiveInt = 200

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "answerer" not in parts.takes("agent") or not hasattr(parts.answerer, "target"):
            return None
        if parts.corpus.remote is not None:
            raise ConfigError("InFO-RAG reads the passages, which retriever=remote leaves on its server; add index=DIR")
        # A corpus with no usable text should fail before any stage runs.
        self._example(cast(Answerer, parts.answerer), parts.corpus.passages, random.Random(parts.seed))
        return {"answerer": parts.config["answerer"], "corpus": parts.corpus.hash}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        answerer, passages = cast(Answerer, parts.answerer), parts.corpus.passages

        def examples(numbers: Sequence[int]) -> list[Any]:
            return [self._example(answerer, passages, random.Random(f"{parts.seed} {n}")) for n in numbers]

        rows = [*in_chunks(range(self.examples), examples, size=CHUNK, folder=work / "examples", label="Examples")]
        kinds, pairs = [row[0] for row in rows], [row[1:] for row in rows]
        loss = fine_tune(answerer.language_model, pairs, Training("InFO-RAG", self, parts.seed, out, work), kinds)
        return {"examples": len(pairs), "loss": loss, "tasks": Counter(Kind(kind).name.lower() for kind in kinds)}

    def _example(self, answerer: Answerer, passages: Sequence[Passage], rng: random.Random) -> list[Any]:
        """Returns its kind, its prompt's ids and its target's."""
        model, budget = answerer.language_model, answerer.max_prompt_tokens
        for _ in range(_DRAWS):
            row = rng.randrange(len(passages))
            text = text_at(passages, row, model.tokenizer, int(_CONTEXT_SHARE * budget))
            if made := completion(model, passages[row].title, text, rng):
                prompt = answerer.fit(Request(made.render, [made.context]))
                if len(prompt.ids) <= budget:
                    return [made.kind, prompt.ids, answerer.target(made.target)]
        raise DataError(
            f"InFO-RAG needs texts of two sentences or more that fit answerer.max_prompt_tokens={budget}, "
            f"and found none in {_DRAWS} draws from the corpus"
        )
