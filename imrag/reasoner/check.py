"""Checks whether the evidence supports an answer, after Provenance (Sankararaman et al., 2024)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import PositiveInt
from scipy.special import expit

from imrag.models.pair_scorer import PairScorer
from imrag.models.pool import Models
from imrag.reasoner.citations import cited_sentences, is_yes_or_no
from imrag.runtime.ranges import Fraction
from imrag.types import Monologue, Passage

_ASKING = re.compile(
    r"\b(how (many|much|long|old|far|large|big|tall|high|often)|what|which|who|whom|where|when)\b", re.I
)
_OPTIONS = re.compile(r"[,:?] [^,:?]+,? or [^,:?]+$")
_OPENING = 12
RELEVANCE_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    support: float
    """It runs from 0 to 1."""
    supported: bool
    relevance: dict[Passage, float]
    """This says from 0 to 1 how relevant each cited passage is to the question."""
    found: bool = True
    """It is false where the support is so low that no answer should be given."""
    answer: str | None = None
    """Where set, the yes or no that the evidence gives, in place of the agent's words."""


class Entailment:
    def __init__(
        self, *, models: Models, model: str = "cross-encoder/nli-deberta-v3-small", max_tokens: PositiveInt = 512
    ) -> None:
        self._encoder = models.cross_encoder(model, max_tokens, label="entailment")
        self._column = self._encoder.classes.index("entailment")

    def __call__(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Returns how likely each premise is to entail its claim."""
        return [float(row.softmax(0)[self._column]) for row in self._encoder.logits(pairs, batch_size=8)]


class Provenance:
    """Entailment times relevance. The best `passages` form one premise, since none entails a multi-hop answer alone."""

    def __init__(
        self,
        *,
        models: Models,
        entailment: Entailment,
        model: str = RELEVANCE_MODEL,
        passages: PositiveInt = 3,
        threshold: Fraction = 0.1,
    ) -> None:
        self._relevance, self._entailment = PairScorer(models, model, 256), entailment
        self._passages, self._threshold = passages, threshold

    def __call__(self, monologues: Sequence[Monologue]) -> list[Verdict]:
        cited = weighed(self._relevance, monologues, cited_sentences)
        premises = {
            row: quotes.premise(self._passages)
            for row, quotes in enumerate(cited)
            if quotes.texts and monologues[row].answer
        }
        cases = [(monologues[row], premise) for row, premise in premises.items()]
        entailed = dict(zip(premises, _answers_entailed(self._entailment, cases), strict=True))
        verdicts = []
        for row, quotes in enumerate(cited):
            support = entailed.get(row, 0.0) * max(quotes.relevance.values(), default=0.0)
            verdicts.append(Verdict(support=support, supported=support >= self._threshold, relevance=quotes.relevance))
        return verdicts


@dataclass(frozen=True)
class Quotes:
    """An answer's cited sentences by passage, and how relevant each passage's are to the question."""

    texts: dict[Passage, str]
    relevance: dict[Passage, float]

    def premise(self, passages: int) -> str:
        """Joins those of the most relevant passages, in the order in which they were found."""
        best = sorted(self.texts, key=self.relevance.__getitem__, reverse=True)[:passages]
        return " ".join(text for passage, text in self.texts.items() if passage in best)


def weighed(
    scorer: PairScorer, monologues: Sequence[Monologue], cite: Callable[[Monologue], list[tuple[Passage, int]]]
) -> list[Quotes]:
    cited = [_quoted(cite(monologue)) for monologue in monologues]
    pairs = [(m.question.text, text) for m, texts in zip(monologues, cited, strict=True) for text in texts.values()]
    relevance = iter(expit(scorer(pairs)).tolist())
    return [Quotes(texts, {passage: next(relevance) for passage in texts}) for texts in cited]


def _answers_entailed(entailment: Entailment, cases: Sequence[tuple[Monologue, str]]) -> list[float]:
    """Returns how likely each answer is to follow from its premise. A "no" follows where the claim does not."""
    answers = [monologue.answer or "" for monologue, _ in cases]
    pairs = [(premise, claim(m.question.text, answer)) for (m, premise), answer in zip(cases, answers, strict=True)]
    judged = zip(answers, entailment(pairs), strict=True)
    return [1 - likely if answer.strip(" .").lower() == "no" else likely for answer, likely in judged]


def _quoted(sentences: Sequence[tuple[Passage, int]]) -> dict[Passage, str]:
    quotes: dict[Passage, str] = {}
    for passage, number in sentences:
        quotes[passage] = f"{quotes.get(passage, f'{passage.heading}:')} {passage.sentences[number].strip()}"
    return quotes


def claim(question: str, answer: str) -> str:
    """The answer takes the place of the asking word. For yes or no, the claim is what the question proposes."""
    text = question.rstrip(" ?.")
    if is_yes_or_no(answer):
        return f"{text}."
    options = _OPTIONS.search(text)
    if options and answer.lower() in options[0].lower() and _ASKING.search(text[: options.start()]):
        text = text[: options.start()]
    found = list(_ASKING.finditer(text))
    if not found:
        return f"{text} {answer}."
    # Away from the start, "who" and "which" mostly open a clause, so "what" is the likelier one.
    later = [word for word in found if word[0].lower().startswith(("what", "how"))] or found
    asking = found[0] if found[0].start() < _OPENING else later[-1]
    return f"{text[: asking.start()]}{answer}{text[asking.end() :]}."
