"""Search-R1's retrieval protocol, for both ends."""

from typing import Any

from imrag.data.passage_files import passage_of
from imrag.data.records import as_text
from imrag.types import Hit, Origin, Passage


def to_wire(hit: Hit, *, scored: bool, details: bool) -> dict[str, Any]:
    """`details` are our addition, with which a client rebuilds the very passage."""
    passage = hit.passage
    title = " ".join(passage.title.splitlines())
    document: dict[str, Any] = {"id": passage.id, "contents": f'"{title}"\n{passage.text}'}
    origin = None if passage.origin is None else passage.origin.to_dict()
    document |= origin or {}
    if details:
        document["details"] = {"title": passage.title, "sentences": passage.sentences, "origin": origin}
    return {"document": document, "score": hit.score} if scored else document


def from_wire(item: Any, rank: int, *, details: bool) -> Hit:
    """Without a score, a hit gets minus its rank."""
    document = item.get("document", item)
    score = -rank if item.get("score") is None else item["score"]
    if not details:
        return Hit(passage=passage_of(document)[0], score=float(score))
    given = document["details"]
    passage = Passage(
        title=as_text(given["title"], "title"),
        sentences=tuple(as_text(sentence, "sentences") for sentence in given["sentences"]),
        origin=None if given["origin"] is None else Origin.from_dict(given["origin"]),
    )
    return Hit(passage=passage, score=float(score))
