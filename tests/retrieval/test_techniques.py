"""HyDE, multi-query, the summary index, sentence windows and MMR."""

import json
import math
import shutil
from dataclasses import replace

import pytest

from helpers import corpus, lines, passage, search
from imrag.errors import ServerError
from imrag.index.corpus import from_index
from imrag.index.folder import Index
from imrag.refiners.mmr import MMR
from imrag.retrieval.bm25 import BM25
from imrag.retrieval.dense import Dense
from imrag.retrieval.hyde import HyDE
from imrag.retrieval.multi_query import MultiQuery
from imrag.retrieval.summary import SummaryIndex
from imrag.retrieval.window import SentenceWindow
from imrag.types import Hit, Origin
from writers import writing

RED, BLUE, SKY = PASSAGES = [passage(name, f"{name} {name} {name}.") for name in ("red", "blue", "sky")]
STORY = replace(passage("tale", *(f"It is {n}." for n in "abcdefg")), origin=Origin(file="tale.txt"))


def stored(folder, *passages):
    return from_index("test", Index.build(folder, lambda: [("", p) for p in passages], source="", fingerprint="test"))


def scores(retriever, query):
    return {hit.passage: hit.score for hit in retriever.retrieve([search(query)], 9)[0]}


@pytest.fixture(params=["in memory", "on disk"])
def searched(request, tmp_path):
    return corpus if request.param == "in memory" else lambda *passages: stored(tmp_path / "index", *passages)


def test_hyde_searches_with_the_mean_of_the_query_and_the_imagined_passage(tiny, models):
    shared = {"corpus": corpus(*PASSAGES), "models": models, "model": tiny["encoder"]}
    asked, imagined = (scores(Dense(**shared), text) for text in ("which colour", str(SKY)))
    with writing(models, lambda prompt: str(SKY) * ("which colour" in prompt)) as (writer, _):
        hyde = HyDE(**shared, writer=writer)
        length = math.sqrt(2 + 2 * asked[SKY])
        assert scores(hyde, "which colour") == pytest.approx({p: (asked[p] + imagined[p]) / length for p in PASSAGES})
        assert scores(hyde, str(RED))[RED] == pytest.approx(1)
        assert hyde.retrieve([search(" ")], 3) == [[]]


def test_multi_query_fuses_the_query_and_its_distinct_rewrites_by_rank(models):
    rewrites = iter(["blue", "Blue?", "", "blue blue sky apple"])
    with writing(models, lambda _: next(rewrites)) as (writer, prompts):
        fused = MultiQuery(base=BM25(corpus=corpus(*PASSAGES)), writer=writer)
        assert scores(fused, "red {0}") == pytest.approx({BLUE: 2 / 61, RED: 1 / 61, SKY: 1 / 62})
        assert [hit.passage for hit in fused.retrieve([search("red {0}", BLUE)], 9)[0]] == [RED, SKY]
    assert len(prompts) == 4


def test_a_summary_is_searched_and_its_passage_is_returned(tiny, models, searched):
    with writing(models, lambda prompt: "apple" * ("blue" in prompt)) as (writer, _):
        index = SummaryIndex(corpus=searched(*PASSAGES), models=models, model=tiny["encoder"], writer=writer)
    assert scores(index, "blue: apple")[BLUE] == pytest.approx(1) == scores(index, str(RED))[RED]
    assert scores(index, str(BLUE))[BLUE] < 0.99
    assert {hit.passage for hit in index.retrieve([search("blue: apple", BLUE)], 9)[0]} == {RED, SKY}


def test_summaries_resume_after_a_failure_and_are_kept_in_the_index(tiny, models, tmp_path, monkeypatch):
    monkeypatch.setattr(SummaryIndex, "passages_per_save", 2)
    replies = iter(["one", "two", None, "three"])
    with writing(models, lambda _: next(replies)) as (writer, prompts):
        shared = {"models": models, "model": tiny["encoder"], "writer": writer}
        with pytest.raises(ServerError):
            SummaryIndex(corpus=stored(tmp_path / "index", *PASSAGES), **shared)
        for _ in range(2):
            shutil.rmtree(models.cache)
            SummaryIndex(corpus=stored(tmp_path / "index", *PASSAGES), **shared)
            models.cache.mkdir(exist_ok=True)
        index = SummaryIndex(corpus=from_index("index", Index(tmp_path / "index")), **shared)
    assert [prompt.split(":")[0] for prompt in prompts] == ["red", "blue", "sky", "sky"]
    assert scores(index, "sky: three")[SKY] == pytest.approx(1)


def test_a_sentence_is_searched_and_its_window_is_returned(tiny, models, searched):
    passages = searched(RED, passage("empty", " "), STORY, passage("flat", "One is here. Two is. Three is."))
    windows = SentenceWindow(corpus=passages, models=models, model=tiny["encoder"], window=1)
    queries = ["tale: It is d.", "tale: It is a.", "flat: Three is.", str(RED)]
    middle, first, flat, whole = (hits[0] for hits in windows.retrieve([search(query) for query in queries], 1))
    assert middle.score == pytest.approx(1)
    assert (middle.passage.sentences, first.passage.sentences) == (STORY.sentences[2:5], STORY.sentences[:2])
    assert (middle.passage.id, middle.passage.origin) == (STORY.id, STORY.origin)
    assert (flat.passage.text, whole.passage) == ("Two is. Three is.", RED)
    asked = search(queries[0])
    found = windows.retrieve([asked, replace(asked, evidence=(STORY,)), replace(asked, rejected=(STORY,))], 3)
    assert [sorted(hit.passage.title for hit in hits) for hits in found] == [["flat", "red", "tale"]] + [
        ["flat", "red"]
    ] * 2


def test_mmr_passes_over_a_candidate_that_repeats_a_pick_or_the_evidence(tiny, models):
    twin = passage("red", "red red red..")
    hits = [Hit(passage=p, score=0.0) for p in (SKY, twin, RED)]

    def order(relevance, asked, given=hits):
        refiner = MMR(models=models, model=tiny["encoder"], relevance=relevance)
        return [hit.passage for hit in refiner.refine([asked], [given])[0]]

    assert order(1.0, search(str(RED))) == [RED, twin, SKY]
    assert order(0.4, search(str(RED))) == [RED, SKY, twin]
    assert order(0.4, search(str(RED), RED), hits[:2]) == [SKY, twin]
    assert order(0.5, search("red"), []) == []


def test_an_index_gains_the_parts_and_any_agent_searches_them(tiny, succeeds, fails, tmp_path):
    rows = [{"title": p.title, "text": list(p.sentences)} for p in (*PASSAGES, STORY)]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, rows)))
    encoder = f"retriever.model={tiny['encoder']}"
    writer = [f"retriever.writer.model={tiny['t5']}", "retriever.writer.max_new_tokens=2"]
    evaluation = ["eval", "index=index", "data=encyclopedia", "data.train_size=5", "data.eval_size=2", "reward=none"]
    evaluation += ["answerer=none", "questioner=question_and_passage"]
    succeeds("index", "corpus.jsonl", "out=index", "retriever=window", encoder)
    assert "has no summaries part" in fails(*evaluation, "retriever=summary", encoder, *writer)
    succeeds("index", "index", "retriever=summary", encoder, *writer)
    for name, keys in [("summary", writer), ("window", ["refiner=mmr", f"refiner.model={tiny['encoder']}"])]:
        succeeds(*evaluation, f"retriever={name}", encoder, *keys, f"out={name}")
        for record in lines(tmp_path / name / "monologues.jsonl"):
            assert len(set(record["evidence_ids"])) == len(record["evidence_ids"]) > 1
