import os
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, passage, search
from imrag.data.encyclopedia import generate
from imrag.errors import ConfigError
from imrag.index.corpus import distractor, pooled
from imrag.protocols import Search
from imrag.retrieval.bm25 import BM25
from imrag.retrieval.dense import Dense
from imrag.retrieval.faiss_index import faiss_index
from imrag.retrieval.hits import best_hits
from imrag.retrieval.hybrid import Hybrid
from imrag.retrieval.rank_bm25 import RankBM25
from imrag.types import Hit

DATA = generate(train_size=80, eval_size=10)
SEARCHES = [Search(query=e.question.text, question=e.question) for e in DATA.eval]
WORDS = st.lists(st.sampled_from(["ant", "bee", "cod", "elk", "fox", "the"]), min_size=1, max_size=8)


def scores(hits):
    return {hit.passage: hit.score for hit in hits}


@given(st.lists(WORDS, min_size=1, max_size=6), WORDS, st.floats(0.5, 2), st.floats(0, 0.9))
def test_bm25_agrees_with_rank_bm25(texts, query, k1, b):
    passages = corpus(*(passage(words[0], " ".join(words[1:])) for words in texts))
    ours, theirs = (
        kind(corpus=passages, k1=k1, b=b).retrieve([search(" ".join(query))], 9)[0] for kind in (BM25, RankBM25)
    )
    assert scores(ours) == pytest.approx(scores(theirs), rel=1e-5)


def test_a_sharded_index_on_disk_agrees_with_rank_bm25(tmp_path, monkeypatch):
    monkeypatch.setattr("imrag.retrieval.term_ids.SHARD_SIZE", 70)
    stored = pooled(data=DATA, cache=tmp_path)
    for ours, theirs in zip(*(kind(corpus=stored).retrieve(SEARCHES, 999) for kind in (BM25, RankBM25)), strict=True):
        assert len(ours) > 10
        assert scores(ours) == pytest.approx(scores(theirs), rel=1e-5)


@given(st.integers(0, 999), st.integers(1, 3000), st.integers(1, 12), st.sampled_from([2, 5, 1000]))
def test_the_quick_top_k_equals_a_full_sort(seed, size, k, levels):
    values = np.random.default_rng(seed).integers(levels, size=size).astype(np.float32)
    expected = [row for row in np.argsort(-values, kind="stable")[:k] if values[row] > 0]
    assert [hit.passage for hit in best_hits(range(size), values, search("q"), k)] == expected


def test_a_pretrained_encoder_finds_a_passage_that_shares_no_word(models):
    cat, ship = passage("Cat", "It purrs and hunts mice."), passage("Ship", "It sails the sea.")
    retriever = Dense(corpus=corpus(ship, cat), models=models)
    found = retriever.retrieve([search("feline pet"), search("feline pet", cat), search(" ")], 5)
    assert [[hit.passage for hit in hits] for hits in found] == [[cat, ship], [ship], []]


@pytest.mark.parametrize(("structure", "recall"), [("flat", 1.0), ("hnsw", 0.95), ("ivfpq", 0.8)])
def test_each_structure_finds_the_exact_best(tiny, models, tmp_path, structure, recall):
    stored, settings = pooled(data=DATA, cache=tmp_path), {"models": models, "model": tiny["encoder"]}
    exact = Dense(corpus=corpus(*stored.passages), **settings)
    faiss = Dense(corpus=stored, structure=structure, code_bytes=16, **settings)
    searches = [search(str(p)) for p in stored.passages[:40]]
    pairs = list(zip(exact.retrieve(searches, 1), faiss.retrieve(searches, 5), strict=True))
    assert np.mean([best[0].passage in scores(found) for best, found in pairs]) >= recall


def test_on_macos_faiss_works_in_a_process_of_its_own(tiny, models, tmp_path, monkeypatch):
    settings = {"models": models, "model": tiny["encoder"], "structure": "hnsw"}
    expected = Dense(corpus=pooled(data=DATA, cache=tmp_path / "one"), **settings).retrieve(SEARCHES, 3)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setitem(sys.modules, "faiss", None)
    # The child would fail if it imported torch.
    (tmp_path / "torch.py").write_text("raise SystemExit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert Dense(corpus=pooled(data=DATA, cache=tmp_path / "other"), **settings).retrieve(SEARCHES, 3) == expected
    with pytest.raises(RuntimeError, match="absent"):
        faiss_index().open(tmp_path / "absent", {})


def test_a_short_list_from_faiss_is_not_filled_with_the_last_passage(tiny, models, tmp_path):
    stored = pooled(data=DATA, cache=tmp_path)
    retriever = Dense(corpus=stored, models=models, model=tiny["encoder"], structure="ivfpq", code_bytes=8, effort=1)
    hits = retriever.retrieve(SEARCHES[:1], 10_000)[0]
    assert 0 < len(hits) == len(scores(hits)) < len(stored.passages)


def test_prefixes_reach_the_encoder(tiny, models):
    one = passage("Cat", "It purrs.")
    settings = {"corpus": corpus(one), "models": models, "model": tiny["encoder"], "passage_prefix": "zz: "}
    cosines = [Dense(**settings, query_prefix=p).retrieve([search(str(one))], 1)[0][0].score for p in ("zz: ", "")]
    assert cosines[0] == pytest.approx(1, abs=1e-5)
    assert cosines[1] < 0.999


def test_ivfpq_says_what_it_needs(tiny, models, tmp_path):
    settings = {"models": models, "model": tiny["encoder"], "structure": "ivfpq"}
    with pytest.raises(ConfigError, match="must divide the encoder's 32 dimensions"):
        Dense(corpus=pooled(data=DATA, cache=tmp_path), **settings)
    with pytest.raises(ConfigError, match="needs 256 passages"):
        Dense(corpus=pooled(data=generate(train_size=5, eval_size=5), cache=tmp_path), **settings)


def test_every_retriever_keeps_to_a_distractor_questions_paragraphs(tiny, models):
    scoped = distractor(data=DATA)
    dense = Dense(corpus=scoped, models=models, model=tiny["encoder"])
    for retriever in (RankBM25(corpus=scoped), dense, Hybrid(sparse=BM25(corpus=scoped), dense=dense)):
        for example, hits in zip(DATA.eval, retriever.retrieve(SEARCHES, 50), strict=True):
            assert hits
            assert set(scores(hits)) <= set(example.paragraphs)


def test_fusion_goes_by_rank_alone():
    class Fixed:
        def __init__(self, *titles):
            self.hits = [Hit(passage=passage(title), score=1e6 / rank) for rank, title in enumerate(titles, 1)]

        def retrieve(self, searches, k):
            return [self.hits[:k] for _ in searches]

    hits = Hybrid(sparse=Fixed(*"abc"), dense=Fixed(*"dbe"), offset=1).retrieve([search("q")], 3)[0]
    assert [(hit.passage.title, hit.score) for hit in hits] == [("b", 2 / 3), ("a", 1 / 2), ("d", 1 / 2)]


def test_links_are_whole_names_in_the_question_or_the_evidence():
    titles = [
        "Night Train (1959 film)",
        "Night Train (song)",
        "Train",
        "Film",
        "The",
        "Łódź",
        "Simon &amp; Simon",
        "Ada",
    ]
    film, song, _, _, _, city, show, ada = passages = [passage(title, "x") for title in titles]

    def links(question, *evidence):
        return corpus(*passages).linked(search(question, *evidence, question=question), 9)

    assert links("The film Night Train, from 1959?") == [film, song]
    assert links("Night Train, the song?") == [song, film]
    assert links("Who?", passage("Other", "Simon & Simon was shown in Łodz by Adam.")) == [show, city]
    assert links("Is Ada here?", ada) == []
