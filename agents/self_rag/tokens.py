"""The reflection tokens, spelt as in the released checkpoints, and the scores that their probabilities give."""

from collections.abc import Sequence
from dataclasses import dataclass

RETRIEVAL, NO_RETRIEVAL, CONTINUE = "[Retrieval]", "[No Retrieval]", "[Continue to Use Evidence]"
RELEVANT, IRRELEVANT = "[Relevant]", "[Irrelevant]"
FULLY, PARTIALLY, UNSUPPORTED = "[Fully supported]", "[Partially supported]", "[No support / Contradictory]"
OPEN, CLOSE = "<paragraph>", "</paragraph>"


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    tokens: tuple[str, ...]
    words: tuple[str, ...]
    """An ordinary word for each token. A teacher answers with it, and a new token's weights start from it."""
    weights: tuple[float, ...] = ()

    def likeliest(self, probabilities: Sequence[float]) -> str:
        return self.tokens[max(range(len(self.tokens)), key=probabilities.__getitem__)]

    def score(self, probabilities: Sequence[float]) -> float:
        """The probabilities are normalised within the group."""
        return sum(weight * p for weight, p in zip(self.weights, probabilities, strict=True))


RETRIEVE = Group(name="retrieve", tokens=(RETRIEVAL, NO_RETRIEVAL, CONTINUE), words=("search", "choice", "known"))
ISREL = Group(name="isrel", tokens=(RELEVANT, IRRELEVANT), words=("yes", "no"), weights=(1.0, 0.0))
ISSUP = Group(
    name="issup", tokens=(FULLY, PARTIALLY, UNSUPPORTED), words=("true", "partly", "false"), weights=(1.0, 0.5, 0.0)
)
ISUSE = Group(
    name="isuse",
    tokens=tuple(f"[Utility:{grade}]" for grade in range(1, 6)),
    words=tuple("12345"),
    weights=(-1.0, -0.5, 0.0, 0.5, 1.0),
)
GROUPS = (RETRIEVE, ISREL, ISSUP, ISUSE)

VOCABULARY = {token: word for group in GROUPS for token, word in zip(group.tokens, group.words, strict=True)} | {
    OPEN: "Passage",
    CLOSE: ".",
}


def retrieval_probability(probabilities: Sequence[float]) -> float:
    """Returns a ratio of probabilities. A ratio of their logarithms would run the other way."""
    retrieval, no_retrieval, _ = probabilities
    return retrieval / ((retrieval + no_retrieval) or 1.0)
