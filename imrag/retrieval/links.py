"""Passages that the question or the evidence names by title."""

from imrag.data.text import terms
from imrag.index.corpus import Corpus
from imrag.protocols import Search
from imrag.types import Passage


def linked(corpus: Corpus, search: Search, limit: int) -> list[Passage]:
    """In a large corpus many passages share a name, so those with most of the question's terms come first."""
    titles = corpus.titles(search.question)
    texts = [search.question.text, *(passage.text for passage in search.evidence)]
    named = dict.fromkeys(p for text in texts for p in titles.named_in(text) if p not in search.evidence)
    wanted = set(terms(search.question.text))
    return sorted(named, key=lambda passage: -len(wanted.intersection(terms(str(passage)))))[:limit]
