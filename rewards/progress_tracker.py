"""The Progress Tracker: pays each round for how close its passage is to a gold passage not yet matched."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from imrag.models.pool import Models
from imrag.types import Labels, Monologue, Passage, Payout


class ProgressTracker:
    """Under `floor` a round earns nothing and uses up no gold passage, so that a later true hit is still paid.

    The action whose note turns a passage down pays back what that passage earned.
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
            reward = 0.0
            if unmatched and round_.kept and round_.kept[0] not in seen:
                closest, cosine = self._closest(round_.kept[0], unmatched)
                if cosine >= self._floor:
                    reward = cosine
                    if not round_.rejected:
                        unmatched.remove(closest)
            seen.update(() if round_.rejected else round_.kept)
            paid.append(reward - owed)
            owed = reward * round_.rejected
        return Payout(rounds=tuple(paid), final=0.0 - owed)

    def _closest(self, passage: Passage, gold: list[Passage]) -> tuple[Passage, float]:
        if passage in gold:
            return passage, 1.0
        cosines = {other: float(self._embedding(passage) @ self._embedding(other)) for other in gold}
        return max(cosines.items(), key=lambda item: item[1])

    def _embed(self, passage: Passage) -> Any:
        # Singly, so that a reward does not depend on what shared its batch, and a resumed run repeats exactly.
        return self._encoder.encode(str(passage), normalize_embeddings=True, show_progress_bar=False)
