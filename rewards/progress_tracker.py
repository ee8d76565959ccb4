"""The Progress Tracker: pays each round for how close its passage is to a gold passage not yet matched."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from imrag.models.pool import Models
from imrag.types import Labels, Monologue, Passage, Payout


class ProgressTracker:
    """Under `floor` a round earns nothing and uses up no gold passage, so that a later true hit is still paid.

    Of several kept passages, the best is paid for. The action that passes over
    that passage, or turns it down, pays back what it earned.
    """

    needs_gold_text = True

    def __init__(
        self,
        *,
        models: Models,
        model: str = "sentence-transformers/all-MiniLM-L6-v2",
        floor: Annotated[float, Field(ge=-1, le=1)] = 0.9,
    ) -> None:
        self._encoder = models.sentence_encoder(model)
        self._floor = floor
        self._embedding = lru_cache(maxsize=50_000)(self._embed)

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [self._track(monologue, label) for monologue, label in zip(monologues, labels, strict=True)]

    def _track(self, monologue: Monologue, labels: Labels) -> Payout:
        unmatched = list(labels.gold)
        seen: set[Passage] = set()
        paid, owed = [], 0.0
        for round_ in monologue.rounds:
            reward, best = 0.0, None
            if unmatched and (new := [passage for passage in round_.kept if passage not in seen]):
                best, closest, cosine = self._closest(sorted(new, key=lambda p: p not in round_.trail), unmatched)
                if cosine >= self._floor:
                    reward = cosine
                    if best in round_.trail:
                        unmatched.remove(closest)
            seen.update(round_.trail)
            paid.append(reward - owed)
            owed = reward * (best not in round_.trail)
        return Payout(rounds=tuple(paid), final=0.0 - owed)

    def _closest(self, passages: list[Passage], gold: list[Passage]) -> tuple[Passage, Passage, float]:
        """Returns the first of the passages that come nearest to a gold one, that gold one, and their cosine."""
        if same := next((passage for passage in passages if passage in gold), None):
            return same, same, 1.0
        pairs = ((p, other, float(self._embedding(p) @ self._embedding(other))) for p in passages for other in gold)
        return max(pairs, key=lambda pair: pair[2])

    def _embed(self, passage: Passage) -> Any:
        # Singly, so that a reward does not depend on what shared its batch, and a resumed run repeats exactly.
        return self._encoder.encode(str(passage), normalize_embeddings=True, show_progress_bar=False)
