"""Multimodal RAG: where the text does not settle a question, a vision-language model answers from pictures and text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import cast

from pydantic import PositiveInt

from imrag.data.profiles import contains_phrase
from imrag.index import pictures
from imrag.index.corpus import Corpus
from imrag.index.folder import Index
from imrag.models.generator import short_answer
from imrag.models.pool import Models
from imrag.models.prompts import Request, Show
from imrag.models.vision import Vision
from imrag.protocols import Search
from imrag.reasoner.citations import is_yes_or_no
from imrag.retrieval.hybrid import fuse
from imrag.retrieval.pictures import PictureSearch
from imrag.retrieval.rounds import retrieve
from imrag.runtime.extras import require
from imrag.types import Hit, Monologue, Passage, Round

_CANDIDATES = 10
# At the usual 60, any caption that shares a word with the question would beat the best picture that has none.
_OFFSET = 0.0
_DECLINES = re.compile(
    r"\W*(not found|unknown|unanswerable|unclear|unsure|n/a|no idea|no answer|none of (the|these).*)\W*$"
    r"|.*\b(I|we)('m| am| are)? (can ?not|can't|could(n't| not)|do(n't| not)|unable|not (able|sure)|have no)\b"
    r"|\W*(sorry\b|(can ?not|can't|unable to|impossible to) (tell|say|see|answer|determine))"
    r"|.*\b(can ?not|can't) be (determined|answered|seen|read|told|inferred)"
    r"|.*\b(not|isn't|aren't) (shown|visible|specified|mentioned|stated|provided|given|possible to|clear from)"
    r"|.*\b(no|not enough|insufficient) (such |relevant )?(information|indication|mention)"
    r"|.*\b(picture|image|photo|chart|figure|passage|text)s? do(es)?(n't| not) "
    r"|.*\b(not?|nothing)\b.* (in|from) th(e|is) (picture|image|photo|chart|figure)",
    re.IGNORECASE,
)


@dataclass(kw_only=True)
class MultimodalRAG:
    """A picture is a candidate if the encoder's log-odds exceed `floor`, or if the text agent kept its caption."""

    corpus: Corpus
    models: Models
    answerer: Vision
    keep: PositiveInt = 1
    floor: float = -5.0

    def __post_init__(self) -> None:
        require("PIL.Image", extra="pictures")
        self._index = cast(Index, self.corpus.index)

    @cached_property
    def _search(self) -> PictureSearch:
        return PictureSearch(self._index, self.models, self.floor)

    def __call__(self, monologue: Monologue, *, settled: bool) -> Monologue | None:
        """Adds a round and a new answer to the text agent's monologue. Returns None if no picture bears on it."""
        text = [passage for passage in monologue.evidence if passage.whole not in self._index.pictures]
        if (settled and text == monologue.evidence) or not (hits := self._candidates(monologue)):
            return None
        shown = [hit.passage for hit in hits[: self.keep]]
        jpegs = [pictures.read(self._index.pictures[passage]) for passage in shown]
        request = Request(partial(_prompt, monologue.question.text, shown, text), text)
        reply = short_answer(self.answerer.reply(request, jpegs))
        monologue.usage.count(reply.read, reply.written, trimmed=reply.trimmed)
        answer = reply.text.removesuffix(".")
        if _DECLINES.match(answer.replace("’", "'")):
            if settled:
                return None
            # An empty answer is not found.
            answer = ""
        quoted = _quoted(answer, text)
        return replace(
            monologue,
            rounds=[*monologue.rounds, Round(query=monologue.question.text, candidates=tuple(hits), kept=tuple(shown))],
            # A title cites the first passage that has it.
            chosen=tuple(dict.fromkeys([*(passage for passage, _ in quoted), *shown, *text])),
            citations=[(passage.title, number) for passage, number in [*quoted, *((p, 0) for p in shown)]],
            answer=answer,
            answer_log_prob=None,
            answer_cut=reply.cut,
        )

    def _candidates(self, monologue: Monologue) -> list[Hit]:
        """Fuses the encoder's ranking with that of the text search, in which a picture is its caption."""
        search = Search(query=monologue.question.text, question=monologue.question)
        (seen,) = retrieve(self._search, [search], _CANDIDATES)
        kept = [passage.whole for passage in monologue.evidence]
        ranked = dict.fromkeys([*kept, *(hit.passage.whole for r in monologue.rounds for hit in r.candidates)])
        wanted = {*(hit.passage for hit in seen), *kept} & self._index.pictures.keys()
        fused = fuse([seen, [Hit(passage=passage, score=0.0) for passage in ranked]], _OFFSET)
        return [hit for hit in fused if hit.passage in wanted]


def _prompt(question: str, shown: Sequence[Passage], text: Sequence[Passage], show: Show) -> str:
    lines = [
        *(passage.text for passage in shown if pictures.has_caption(passage)),
        *(f"Passage: {show(passage)}" for passage in text),
    ]
    return "\n".join([*lines, f"Question: {question}", "Give a very brief answer."])


def _quoted(answer: str, text: Sequence[Passage]) -> list[tuple[Passage, int]]:
    """Returns the first sentence that holds the answer, which may then have come from the text."""
    places = ((p, n) for p in text for n, sentence in enumerate(p.whole.sentences) if contains_phrase(sentence, answer))
    return [] if is_yes_or_no(answer) else list(islice(places, 1))
