"""The passages that a Retriever searches. Labels play no part in building them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from imrag.data import passage_files
from imrag.data.records import read_hub
from imrag.data.splits import Splits
from imrag.data.text import terms
from imrag.errors import ConfigError, DataError
from imrag.index.folder import SHARD_SIZE, Index, check_source
from imrag.index.titles import Titles
from imrag.protocols import Search
from imrag.runtime.files import digest
from imrag.runtime.hub_files import local_file
from imrag.types import Labels, Passage, Question

Built = TypeVar("Built")


@dataclass(frozen=True, kw_only=True)
class RemoteCorpus:
    hash: str
    size: int | None
    has_sentences: bool


@dataclass(frozen=True, kw_only=True)
class Corpus:
    name: str
    passages: Sequence[Passage]
    scopes: Mapping[Question, Sequence[Passage]] | None = None
    """Where set, a question may search only its own passages."""
    index: Index | None = None
    """Where set, the passages are this index's."""
    remote: RemoteCorpus | None = None
    """Where set, a server has the passages, and there are none here."""

    @property
    def size(self) -> int | None:
        return len(self.passages) if self.remote is None else self.remote.size

    @cached_property
    def hash(self) -> str:
        if (stored := self.index or self.remote) is not None:
            return stored.hash
        scopes = sorted([q.id, [p.id for p in passages]] for q, passages in (self.scopes or {}).items())
        return digest([[passage.id for passage in self.passages], scopes])

    @property
    def has_sentences(self) -> bool:
        """Says whether sentence numbers are the source's own, so that supporting facts can be scored."""
        stored = self.index or self.remote
        return stored is None or stored.has_sentences

    def per_question(
        self, in_memory: Callable[[Sequence[Passage]], Built], on_disk: Callable[[Index], Built] | None = None
    ) -> Callable[[Question], Built]:
        """Builds what a question searches, once for the whole corpus or once for each question's scope."""
        if (scopes := self.scopes) is not None:
            return lru_cache(maxsize=1024)(lambda question: in_memory(scopes[question]))
        whole = in_memory(self.passages) if self.index is None or on_disk is None else on_disk(self.index)
        return lambda _: whole

    @cached_property
    def titles(self) -> Callable[[Question], Titles]:
        return self.per_question(Titles, lambda index: index.titles)

    def linked(self, search: Search, limit: int, asked: str | None = None) -> list[Passage]:
        """Finds the titles that the question or the evidence names. Those with most of the question's terms lead."""
        titles, asked = self.titles(search.question), asked or search.question.text
        texts = [asked, *(passage.text for passage in search.evidence)]
        mentioned = dict.fromkeys(passage for text in texts for passage in titles.named_in(text))
        named = [passage for passage in mentioned if passage not in search.evidence and search.question.admits(passage)]
        wanted, placed = set(terms(asked)), map(search.question.placed, named)
        return sorted(placed, key=lambda passage: -len(wanted.intersection(terms(str(passage)))))[:limit]

    def gold(self, question: Question, labels: Labels) -> dict[str, Passage]:
        """Returns the gold passages that this question's search can reach, by their keys."""
        found = (passage for title in labels.titles for passage in self.titles(question).titled(title))
        return {labels.key(passage): passage for passage in found if labels.key(passage) in labels.keys}


def from_index(name: str, index: Index) -> Corpus:
    return Corpus(name=name, passages=index.passages, index=index)


def index_of(path: Path, cache: Path, out: Path | None = None, shard_size: int = SHARD_SIZE) -> Index:
    """Returns the index of a file or folder: in `out`, or else where runs look for it."""
    fingerprint = passage_files.fingerprint(path)
    return Index.build(
        out or cache / "indexes" / fingerprint,
        lambda: passage_files.read(path),
        source=str(path),
        fingerprint=fingerprint,
        shard_size=shard_size,
    )


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    # Sorted, so that the order of a file neither breaks ties nor hints at which paragraphs are gold.
    return sorted(set(passages), key=lambda passage: passage.id)


def _all_passages(data: Splits) -> list[Passage]:
    passages = _distinct(passage for example in data.everything for passage in example.paragraphs)
    if not passages:
        raise DataError(
            "data.train and data.eval hold no 'context' paragraphs, so there is nothing to search; "
            "set index=DIR, or corpus=fullwiki corpus.path=FILE"
        )
    return passages


def pooled(*, data: Splits, cache: Path, index: Path | None = None) -> Corpus:
    """Returns every paragraph of the train and evaluation files, unless `index` is searched in their place."""
    if index is not None:
        return from_index("index", Index(index))
    passages = _all_passages(data)
    fingerprint = digest([passage.id for passage in passages])
    records = [("the pool", passage) for passage in passages]
    folder = cache / "indexes" / fingerprint
    return from_index("pooled", Index.build(folder, lambda: records, source="the pool", fingerprint=fingerprint))


def distractor(*, data: Splits, index: Path | None = None) -> Corpus:
    """Each question searches only its own paragraphs."""
    if index is not None:
        raise ConfigError("corpus=distractor searches each question's own paragraphs, not an index; add index=null")
    scopes = {example.question: _distinct(example.paragraphs) for example in data.everything}
    return Corpus(name="distractor", passages=_all_passages(data), scopes=scopes)


def from_file(*, cache: Path, path: str, index: Path | None = None) -> Corpus:
    """A file of passages, here or on the Hub, unless `index` is searched in its place."""
    return from_index("index", Index(index)) if index else from_index("file", index_of(local_file(path), cache))


def fullwiki(*, cache: Path, index: Path | None = None, path: str | None = None, hub: str = "BeIR/hotpotqa") -> Corpus:
    """HotpotQA's abstracts: from the dump at `path`, or else from the Hub, where they have no sentence boundaries."""
    source = None if path is None else Path(path).expanduser()
    if index is not None:
        if source is not None:
            check_source(index, source=str(source), fingerprint=passage_files.fingerprint(source))
        return from_index("fullwiki", Index(index))
    if source is not None:
        return from_index("fullwiki", index_of(source, cache))
    fingerprint = digest(["hub", hub])
    built = Index.build(
        cache / "indexes" / fingerprint,
        lambda: read_hub(hub, "corpus", "corpus", instead="set corpus.path to the official dump"),
        source=hub,
        fingerprint=fingerprint,
    )
    return from_index("fullwiki", built)
