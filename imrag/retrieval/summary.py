"""A summary index: search the passages' summaries, and return the passages behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from imrag.index.manifest import Settings
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request, Show
from imrag.retrieval.derived import Derived
from imrag.types import Passage


@dataclass(kw_only=True)
class SummaryIndex(Derived):
    """Searches the `writer`'s summary of each passage, or the passage itself if it writes none."""

    kind = "summaries"
    passages_per_save = 256

    writer: TextGenerator

    def derive(self, sources: Sequence[Passage]) -> list[list[str]]:
        summaries = self.writer.generate_cached([Request(partial(_prompt, source), [source]) for source in sources])
        return [[summary or source.text] for source, summary in zip(sources, summaries, strict=True)]

    def shown(self, found: Passage) -> Passage:
        return found.whole

    def derivation(self) -> Settings:
        return {"writer": self.writer.cache_key}


def _prompt(passage: Passage, show: Show) -> str:
    return f"{show(passage)}\nSummarize the passage above in one sentence."
