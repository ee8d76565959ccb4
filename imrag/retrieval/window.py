"""Sentence windows: search single sentences, and return each hit with its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import NonNegativeInt

from imrag.retrieval.derived import Derived
from imrag.retrieval.sentences import sentences_of
from imrag.types import Passage


@dataclass(kw_only=True)
class SentenceWindow(Derived):
    """A window has `window` sentences on each side of the hit, and ends where its passage does."""

    kind = "sentences"
    passages_per_save = 16384

    window: NonNegativeInt = 3

    def derive(self, sources: Sequence[Passage]) -> list[list[str]]:
        return [[sentence for sentence in sentences_of(source) if sentence.strip()] for source in sources]

    def shown(self, found: Passage) -> Passage:
        whole = found.whole
        sentences = sentences_of(whole)
        place = sentences.index(found.sentences[0])
        kept = tuple(sentences[max(0, place - self.window) : place + self.window + 1])
        return whole if len(kept) == len(sentences) else replace(whole, sentences=kept, source=whole)
