"""BM25's build time, memory and speed as the corpus grows."""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import bm25s
import numpy as np

from imrag.data import passage_files
from imrag.data.questions import read_questions
from imrag.index.corpus import from_index, index_of
from imrag.index.folder import Index
from imrag.protocols import Search
from imrag.retrieval.bm25 import BM25
from imrag.retrieval.rank_bm25 import RankBM25
from imrag.retrieval.tokenizers import TOKENIZERS
from imrag.types import Passage, Question

from .meter import in_subprocess, peak_gb, seconds

_K = 10
_TOKENIZER = max(TOKENIZERS)
_ROUNDS = 3
_SLOW_QUERIES = 20
_BATCH = 10_000
_TAIL = 0.6
"""The Pareto exponent of invented words' ranks, which makes the vocabulary grow as about the corpus to the 0.6."""
_AS_LETTERS = str.maketrans("0123456789", "bakomitulr")


def filler(real: Sequence[Passage], count: int, seed: int = 0) -> Iterator[Passage]:
    """Generates passages with the real ones' lengths and word frequencies, and new words as often as rare ones."""
    rng = np.random.default_rng(seed)
    counts = Counter(word for passage in real for word in str(passage).split())
    known = np.array([word for word, times in counts.items() for _ in range(times)], dtype=object)
    novelty = sum(times == 1 for word, times in counts.items() if word.isalpha()) / len(known)
    shapes = np.array([(len(passage.heading.split()), len(passage.text.split())) for passage in real])
    for start in range(0, count, _BATCH):
        chosen = shapes[rng.integers(len(shapes), size=min(_BATCH, count - start))]
        words = known[rng.integers(len(known), size=chosen.sum())]
        new = np.flatnonzero(rng.random(len(words)) < novelty)
        ranks = len(counts) * (1 + rng.pareto(_TAIL, size=len(new)))
        words[new] = [f"{rank:.0f}".translate(_AS_LETTERS) for rank in ranks.tolist()]
        flat, end = words.tolist(), 0
        for in_title, in_text in chosen.tolist():
            first, end = end, end + in_title + in_text
            yield Passage(
                title=" ".join(flat[first : first + in_title]), sentences=(" ".join(flat[first + in_title : end]),)
            )


def _build(source: Path, folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    BM25(corpus=from_index("index", index_of(source, folder.parent, folder)), tokenizer=_TOKENIZER)
    return {"build_seconds": time.perf_counter() - started, "build_gb": peak_gb()}


def _search(folder: Path, questions: Sequence[Question], with_rank_bm25: bool) -> dict[str, float]:
    corpus = from_index("index", Index(folder))
    ours, searches = (
        BM25(corpus=corpus, tokenizer=_TOKENIZER),
        [Search(query=question.text, question=question) for question in questions],
    )
    ours.retrieve(searches, _K)
    matrix = ours.matrix_for(questions[0])
    figures = {"terms": len(matrix.vocabulary), "search_gb": peak_gb()}
    # The same matrix and query terms, held in memory. It returns row numbers, where ours also reads the passages.
    bare = bm25s.BM25()
    bare.scores = {key: np.array(v) if isinstance(v, np.ndarray) else v for key, v in matrix.engine.scores.items()}
    bare.vocab_dict, bare.nonoccurrence_array = matrix.vocabulary, None
    sides: dict[str, Callable[[], object]] = {
        "queries_a_second": lambda: ours.retrieve(searches, _K),
        "bm25s": lambda: bare.retrieve([list(set(matrix.terms(q.text))) for q in questions], k=_K, show_progress=False),
    }
    rounds = [{name: seconds(work) for name, work in sides.items()} for _ in range(_ROUNDS)]
    figures |= {name: len(questions) / min(timed[name] for timed in rounds) for name in sides}
    if with_rank_bm25:
        slow, few = RankBM25(corpus=corpus, tokenizer=_TOKENIZER), searches[:_SLOW_QUERIES]
        figures["rank_bm25"] = len(few) / seconds(lambda: slow.retrieve(few, _K))
    return figures | {
        f"times_{n}": figures["queries_a_second"] / figures[n] for n in ("bm25s", "rank_bm25") if n in figures
    }


def measure(real: Sequence[Passage], size: int, questions: Sequence[Question], *, smallest: bool) -> dict[str, float]:
    generated = max(0, size - len(real))
    with tempfile.TemporaryDirectory() as scratch:
        source, folder = Path(scratch) / "corpus.jsonl", Path(scratch) / "index"
        with source.open("w", encoding="utf-8") as file:
            for passage in chain(real[:size], filler(real, generated)):
                file.write(json.dumps({"title": passage.title, "text": passage.sentences}) + "\n")
        figures = in_subprocess(_build, source, folder) | in_subprocess(_search, folder, questions, smallest)
    return {"passages": size, "generated": generated} | {name: round(value, 2) for name, value in figures.items()}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description="Prints a line of JSON for each size. Scratch files go to $TMPDIR.")
    parser.add_argument("corpus", type=Path, nargs="+", help="real passages; generated ones fill up each size")
    parser.add_argument("--questions", type=Path, required=True, help="a HotpotQA file, for the queries")
    parser.add_argument("--queries", type=int, default=200, help="how many of them")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50_000, 500_000], help="in passages")
    parsed = parser.parse_args(arguments)
    if parsed.queries < 1 or min(parsed.sizes) < _K:
        parser.error(f"it takes at least one query and {_K} passages")
    questions = [example.question for example in read_questions(parsed.questions)][: parsed.queries]
    records = chain.from_iterable(map(passage_files.read, parsed.corpus))
    real = list(dict.fromkeys(passage_files.to_passage(record)[0] for record in records))
    for size in sorted(parsed.sizes):
        print(json.dumps(measure(real, size, questions, smallest=size == min(parsed.sizes))), flush=True)
