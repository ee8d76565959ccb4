"""The generator, which stands in the Answerer's place. Its candidates are cached, since no weight changes them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import torch
from pydantic import PositiveInt

from imrag.errors import ConfigError, ModelError
from imrag.models.batching import map_by_length
from imrag.models.identity import identity
from imrag.models.language_model import Ids
from imrag.models.pool import Models
from imrag.runtime import progress
from imrag.runtime.files import digest
from imrag.runtime.memo import cached
from imrag.runtime.version import __version__
from imrag.types import Monologue

from .decoding import Candidate, Kind, SegmentDecoder
from .tokens import CONTINUE, ISREL, NO_RETRIEVAL, RETRIEVAL, VOCABULARY
from .transcript import AnswererTranscript, Transcript, Turn

_KINDS = {RETRIEVAL: Kind.NEW_PASSAGE, CONTINUE: Kind.SAME_PASSAGE, NO_RETRIEVAL: Kind.NO_PASSAGE}
_REFLECTIONS = 2


@dataclass(frozen=True, kw_only=True)
class Request:
    monologue: Monologue
    before: tuple[Turn, ...] = ()
    now: Turn | None = None
    """The decision and passage of the segment to write; None asks for the first decision."""


class Generator:
    def __init__(
        self,
        *,
        models: Models,
        model: str = "google/flan-t5-small",
        lora_rank: PositiveInt | None = None,
        max_passage_tokens: PositiveInt = 192,
        max_new_tokens: PositiveInt = 64,
        batch_size: PositiveInt = 32,
        prompt: Literal["released", "answerer"] = "released",
    ) -> None:
        self.model = models.extended_language_model(model, lora_rank, VOCABULARY)
        layout = AnswererTranscript if prompt == "answerer" else Transcript
        self.transcript = layout(self.model, max_passage_tokens=max_passage_tokens, max_new_tokens=max_new_tokens)
        if prompt == "answerer" and lora_rank is None:
            self._read_isrel_as_a_colon()
        self._decoder = SegmentDecoder(self.model, self.transcript.ids, max_new_tokens)
        self._max_new_tokens, self._batch_size = max_new_tokens, batch_size
        self._folder, self._base = models.cache / "candidates", identity(model)
        self._untrained = self.model.sampled_digest() if self.model.added_ids else None

    @torch.no_grad()
    def _read_isrel_as_a_colon(self) -> None:
        """Flan-T5 answers well after a colon, and badly after "yes" or "no", which these tokens start from."""
        rows = self.model.module.get_input_embeddings().weight
        if rows is not self.model.module.get_output_embeddings().weight:
            new = [id_ for token in ISREL.tokens if (id_ := self.transcript.ids[token]) in self.model.added_ids]
            rows[new] = rows[self.model.tokenizer.encode("Answer:")[-1]].clone()

    def answer(self, monologues: Sequence[Monologue]) -> None:
        raise ConfigError("Self-RAG's generator answers only for agent=self_rag; choose another answerer")

    def write(self, requests: Sequence[Request]) -> list[tuple[str, Candidate]]:
        """Returns each request's text and probabilities. Its tokens count as used, even if it was in the cache."""
        if not requests:
            return []
        asked = [(_KINDS[r.now.decision] if r.now else Kind.DECISION, self._prompt(r)) for r in requests]
        weights = self.model.sampled_digest()
        if weights == self._untrained:
            self._untrained = None
            progress.warn(f"{self.model.name} has not learned the reflection tokens; see experiment=self_rag_cpu")
        name = digest([__version__, self._base, weights, self._max_new_tokens, *self.model.hardware.cache_key])
        saved = cached(self._folder / f"{name}.sqlite", asked, self._decode)
        written = []
        for request, (_, prompt), fields in zip(requests, asked, saved, strict=True):
            candidate, passage = Candidate(**fields), request.now.passage if request.now else None
            trimmed = passage is not None and self.transcript.paragraph(passage)[1]
            request.monologue.usage.count(len(prompt), len(candidate.text_ids), trimmed=trimmed)
            earlier = map(self.transcript.recalled, request.before)
            source = [request.monologue.question.text, *earlier, str(passage or "")]
            written.append((self.model.tokenizer.decode(candidate.text_ids, " ".join(source)), candidate))
        return written

    def _prompt(self, request: Request) -> Ids:
        question = request.monologue.question
        prompt = self.transcript.prompt(question.text, request.before, request.now)
        if not self.model.can_read(len(prompt), self._max_new_tokens + _REFLECTIONS):
            raise ModelError(
                f"question {question.id} and its passages exceed the {self.model.max_positions} positions of "
                f"{self.model.name}; lower answerer.max_passage_tokens or agent.max_segments"
            )
        return prompt

    def _decode(self, asked: list[tuple[Kind, Ids]]) -> list[dict[str, object]]:
        prompts = [prompt for _, prompt in asked]
        return list(map(asdict, map_by_length(self._decoder.write, asked, prompts, self._batch_size)))
