"""The Refiner that a recipe trains. It sees the question and the evidence so far, not just the last query."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveInt

from imrag.data.profiles import profile_of
from imrag.index.corpus import Corpus
from imrag.models.cross_encoder import Pair
from imrag.models.identity import identity
from imrag.models.pool import Models
from imrag.protocols import Search
from imrag.refiners.cross_encoder import question_and_query
from imrag.refiners.cues import LINK, PLAIN, QUERY, cues
from imrag.refiners.ranker import Ranker
from imrag.runtime.files import digest
from imrag.runtime.memo import cached
from imrag.types import Hit, Passage

_WORDS_PER_EVIDENCE = 36


@dataclass(frozen=True, kw_only=True)
class Candidates:
    passages: list[Passage]
    cues: list[list[float]]


@dataclass(kw_only=True, eq=False)
class RankerSettings:
    models: Models
    corpus: Corpus
    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    lora_rank: PositiveInt | None = None
    max_tokens: PositiveInt = 160
    shortlist: NonNegativeInt = 4
    """Candidates that the cross-encoder reads."""
    links: NonNegativeInt = 10
    """Passages whose titles the question or the evidence names, which join the candidates."""
    reads_query: bool = False

    def __post_init__(self) -> None: ...


class TrainedRefiner(RankerSettings):
    """Cues pick a shortlist, and the cross-encoder reads only that. A score is the log-odds of being gold."""

    UNTRAINED_KEYS: ClassVar[tuple[str, ...]] = ()
    """These settings play no part in training the Ranker."""
    # The config gives a name, and the loaded model takes its place.
    model: Ranker  # type: ignore[assignment]

    def __post_init__(self) -> None:
        name, models, count = str(self.model), self.models, PLAIN + LINK + QUERY * self.reads_query
        encoder = models.cross_encoder(name, self.max_tokens)
        self.model = Ranker(encoder.model, encoder.tokenizer, self.max_tokens, count, self.lora_rank)
        self._cache, self._base = models.cache / "scores", [identity(name), self.max_tokens, *models.hardware.cache_key]

    def field(self, search: Search, hits: Sequence[Hit], *, links: bool = True) -> Candidates:
        found = [hit.passage for hit in hits]
        named = None
        if links and self.links:
            linked = self.corpus.linked(search, self.links, question_and_query(search) if self.reads_query else None)
            named = [passage for passage in linked if passage not in (*found, *search.rejected)]
        return Candidates(passages=found + (named or []), cues=cues(search, hits, named, with_query=self.reads_query))

    def asked(self, search: Search) -> list[str]:
        return list(dict.fromkeys([search.query, search.question.text.strip()]))

    def shortlisted(self, hits: Sequence[Hit]) -> Sequence[Hit]:
        return hits[: self.shortlist]

    def pair(self, search: Search, candidate: Passage) -> Pair:
        """The cross-encoder reads the question with a gist of the evidence, and the candidate."""
        asked, evidence = [search.question.text], search.evidence
        if self.reads_query:
            # The sub-question carries what the earlier passages gave.
            asked, evidence = self.asked(search), evidence[-1:]
        return " ".join([*asked, *(_gist(passage, candidate) for passage in evidence)]), str(candidate)

    @torch.no_grad()
    def by_cues(self, field: Candidates) -> list[Hit]:
        priors = self.model.prior(field.cues).tolist()
        hits = [Hit(passage=passage, score=prior) for passage, prior in zip(field.passages, priors, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)

    @torch.no_grad()
    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        ranked = [self.by_cues(self.field(search, hits)) for search, hits in zip(searches, candidates, strict=True)]
        pairs = [
            self.pair(s, hit.passage)
            for s, hits in zip(searches, ranked, strict=True)
            for hit in self.shortlisted(hits)
        ]
        name = digest([self._base, self.model.sampled_digest()])
        logits = iter(cached(self._cache / f"{name}.sqlite", pairs, self.model.score))
        return [
            self._rescore(search, hits, list(islice(logits, len(self.shortlisted(hits)))))
            for search, hits in zip(searches, ranked, strict=True)
        ]

    def _rescore(self, search: Search, hits: list[Hit], logits: list[float]) -> list[Hit]:
        if not logits:
            return hits
        short, rest = hits[: len(logits)], hits[len(logits) :]
        inputs = ([hit.score for hit in short], logits, bool(search.evidence))
        scores = self.model.combine(*(torch.tensor(values, device=self.model.device) for values in inputs)).tolist()
        read = [Hit(passage=hit.passage, score=score) for hit, score in zip(short, scores, strict=True)]
        # A passage that was not read never outranks one that was.
        unread = [Hit(passage=hit.passage, score=min(hit.score, *scores)) for hit in rest]
        return sorted(read, key=lambda hit: -hit.score) + unread


def _gist(evidence: Passage, candidate: Passage) -> str:
    """Returns the sentence that comes nearest to naming the candidate, since whole passages would double the cost."""
    name, own = profile_of(candidate).name, profile_of(evidence)
    shares = [sentence.share_of(name.terms - own.name.terms) for sentence in own.sentences]
    words = evidence.sentences[shares.index(max(shares))].split() if shares else []
    return f"Found {evidence.heading}: {' '.join(words[:_WORDS_PER_EVIDENCE])}"
