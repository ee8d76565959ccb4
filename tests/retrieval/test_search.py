import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, passage, search
from imrag.data.encyclopedia import generate
from imrag.data.text import repeated_terms, repeats_a_pair
from imrag.errors import RunError
from imrag.index.corpus import distractor
from imrag.protocols import Search
from imrag.refiners.cross_encoder import CrossEncoderRefiner
from imrag.retrieval.bm25 import BM25
from imrag.runtime.memo import cached
from imrag.types import Hit

CAT, DOG = passage("Cat", "It purrs and hunts mice."), passage("Dog", "It barks and hunts.")
WORDS = st.lists(st.sampled_from(["ant", "bee", "cod", "elk", "fox"]), min_size=1, max_size=8)


def found(query, *evidence, k=10):
    return BM25(corpus=corpus(DOG, CAT)).retrieve([search(query, *evidence)], k)[0]


def test_the_match_ranks_first_in_a_two_passage_corpus():
    assert [hit.passage for hit in found("purrs")] == [CAT]
    assert [hit.passage for hit in found("hunts mice", k=1000)] == [CAT, DOG]


@pytest.mark.parametrize("query", ["", "the of and", "xylophone", "?!"])
def test_a_query_with_no_known_term_finds_nothing(query):
    assert found(query) == []


def test_a_corpus_with_no_terms_finds_nothing():
    assert BM25(corpus=corpus(passage("The", "Of."))).retrieve([search("cat")], 3) == [[]]


def test_repeating_a_term_gains_nothing():
    assert found("mice mice mice barks") == found("mice barks")


def test_evidence_is_not_returned_again():
    assert [hit.passage for hit in found("hunts mice", CAT, k=1)] == [DOG]


@given(st.lists(WORDS, min_size=1, max_size=6), WORDS, st.integers(1, 3), st.integers(1, 7))
def test_scores_follow_lucenes_formula(texts, query, title_weight, k):
    passages = [passage(words[0], " ".join(words[1:])) for words in texts]
    bags = [words[:1] * title_weight + words[1:] for words in texts]
    mean = sum(map(len, bags)) / len(bags)

    def score(bag):
        total = 0
        for term in set(query):
            df, tf = sum(term in other for other in bags), bag.count(term)
            idf = math.log(1 + (len(bags) - df + 0.5) / (df + 0.5))
            total += idf * tf / (tf + 1.2 * (0.25 + 0.75 * len(bag) / mean))
        return total

    hits = BM25(corpus=corpus(*passages), title_weight=title_weight).retrieve([search(" ".join(query))], k)[0]
    expected = sorted(filter(None, map(score, bags)), reverse=True)[:k]
    assert [hit.score for hit in hits] == pytest.approx(expected, rel=1e-5)


def test_a_distractor_question_sees_only_its_own_paragraphs():
    data = generate(train_size=5, eval_size=5)
    searches = [Search(query="born plays prize", question=example.question) for example in data.eval]
    for example, hits in zip(data.eval, BM25(corpus=distractor(data=data)).retrieve(searches, 50), strict=True):
        assert len(hits) == 4
        assert {hit.passage for hit in hits} <= set(example.paragraphs)


def test_a_pretrained_cross_encoder_puts_the_relevant_passage_first(models):
    hits = [Hit(passage=DOG, score=2.0), Hit(passage=CAT, score=1.0)]
    ranked = CrossEncoderRefiner(models=models).refine([search("which animal purrs")], [hits])[0]
    assert [hit.passage for hit in ranked] == [CAT, DOG]


def test_reranking_does_not_depend_on_the_batch(tiny, models, tmp_path):
    examples = generate(eval_size=4).eval
    searches = [search(example.question.text) for example in examples]
    candidates = [[Hit(passage=p, score=0.0) for p in e.paragraphs[:n]] for n, e in enumerate(examples)]
    together = CrossEncoderRefiner(models=models, model=tiny["reranker"]).refine(searches, candidates)
    models.cache = tmp_path / "empty"
    refiner = CrossEncoderRefiner(models=models, model=tiny["reranker"])
    for one, hits, expected in zip(searches, candidates, together, strict=True):
        alone = refiner.refine([one], [hits])[0]
        assert [hit.passage for hit in alone] == [hit.passage for hit in expected]
        assert [hit.score for hit in alone] == pytest.approx([hit.score for hit in expected], abs=1e-3)
        assert {hit.passage for hit in alone} == {hit.passage for hit in hits}


def test_a_pair_is_scored_once_and_a_damaged_cache_is_named(tmp_path):
    asked = []

    def score(pairs):
        asked.extend(pairs)
        return [float(len(text)) for _, text in pairs]

    path = tmp_path / "scores.sqlite"
    assert cached(path, [("q", "a"), ("q", "a")], score) == [1, 1]
    assert cached(path, [("q", "bb"), ("q", "a")], score) == [2, 1]
    assert asked == [("q", "a"), ("q", "bb")]
    path.write_text("not a database, but long enough to be taken for one" * 9)
    with pytest.raises(RunError, match="can be deleted"):
        cached(path, [("q", "a")], score)


def test_repetition_is_judged_against_the_question():
    assert repeats_a_pair("Lego Batman Movie Batman Movie", "Who made the Lego Batman Movie?")
    assert not repeats_a_pair("New York New York song", "Who sang New York, New York?")
    assert not repeats_a_pair("Batman film Batman", "Who?")
    assert repeated_terms("Batman film Batman of the of", "Who?") == 1
    assert repeated_terms("Duran Duran", "Who formed Duran Duran?") == 0
