"""The parts that `imrag ask` adds to an agent: citations and the calibrated check."""

import json
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from benchmarks.declining import main, metrics
from helpers import corpus, labels, monologue, passage, tiny_assistant
from imrag.errors import ConfigError, ModelError
from imrag.protocols import Search
from imrag.reasoner.calibrated import FEATURES, Calibrated
from imrag.reasoner.citations import needed_sentences
from imrag.reasoner.reader import Proposed, Reader
from imrag.retrieval.bm25 import BM25
from imrag.retrieval.rounds import retrieve
from imrag.training.calibration import cases, fit
from imrag.types import Example, Question

HERON = passage("Heron", "Project Heron counts birds.", " Its leader is Zogen Nibal.", " Its data is on Basalt.")
STAFF = passage("Staff", "Lunch is at noon.", " Zogen Nibal works in Latar.")
BASALT = passage("Basalt", "Basalt is a storage server for sound files.")
GRANITE = passage("Granite", "Granite is a mail server.", " It costs nothing.")
LEADER, COST = "Who is the leader of Heron?", "What does Heron cost?"


def answered(question, answer, *passages, log_prob=None):
    done = monologue(*([one] for one in passages), question=question)
    return replace(done, answer=answer, answer_log_prob=log_prob)


def test_only_the_sentences_that_the_answer_needs_are_cited():
    assert needed_sentences(answered("Who is Heron's leader?", "Zogen Nibal", HERON, GRANITE)) == [(HERON, 1)]
    two_hops = answered("Where does Heron's leader work?", "in Latar", HERON, STAFF, BASALT)
    assert needed_sentences(two_hops) == [(HERON, 1), (STAFF, 1)]


def test_a_tie_with_a_needless_sentence_does_not_cost_a_passage_its_citation():
    tied = answered("Which leader of birds eats lunch?", "Zogen Nibal", HERON, STAFF)
    assert needed_sentences(tied) == [(HERON, 1), (STAFF, 0)]


@settings(max_examples=25)
@given(st.sets(st.integers(0, 199), max_size=12), st.integers(1, 5))
def test_a_filter_finds_the_best_admitted_passages_however_deep_they_lie(admitted, k):
    class Filtered(Question):
        def admits(self, found):
            return int(found.title) in admitted

    retriever = BM25(corpus=corpus(*(passage(str(n), "bird" + " word" * n) for n in range(200))))
    (hits,) = retrieve(retriever, [Search(query="bird", question=Filtered(id="", text=""))], k)
    assert [int(hit.passage.title) for hit in hits] == sorted(admitted)[:k]


@pytest.fixture
def check_with(tiny, models):
    def make(weights, decline_below=0.2, reader=None):
        parts = {"model": tiny["reranker"], "verifier": tiny["t5"]}
        weights = dict.fromkeys(FEATURES, 0.0) | weights
        return Calibrated(
            models=models,
            **parts,
            weights=weights,
            passages=3,
            threshold=0.6,
            decline_below=decline_below,
            reader=reader,
        )

    return make


def test_an_answer_that_stands_in_no_cited_sentence_is_never_supported(check_with):
    asked = [answered("Who leads Heron?", text, HERON) for text in ("Nibal, Zogen", "127.0.0.1", "$", "")]
    verdicts = check_with({"bias": 9.0})([*asked, answered("Is it?", "no")])
    assert [verdict.supported for verdict in verdicts] == [verdict.found for verdict in verdicts] == [1, 0, 0, 0, 0]
    with pytest.raises(ConfigError, match=r"check\.weights"):
        check_with({"luck": 1.0})


def test_an_answer_that_rests_on_a_made_up_note_is_not_supported(check_with):
    asked = [answered("Where does the leader of Heron work?", "Latar", HERON, STAFF) for _ in range(3)]
    for one, note in zip(asked, ("Zogen Nibal", "Hemol Vobun", "Latar"), strict=True):
        one.rounds[0] = replace(one.rounds[0], note=note)
    assert [verdict.supported for verdict in check_with({"bias": 9.0})(asked)] == [True, False, False]


def test_a_comparison_needs_a_passage_about_each_of_its_names(check_with):
    mention = passage("Basalt", "Basalt is a storage server for sound files that is much older than Granite.")
    question = "Which is older, Basalt or Granite?"
    asked = [answered(question, "Basalt", mention, *more) for more in ([GRANITE], [])]
    asked.append(answered("What kind of server is Basalt, unlike Granite?", "storage", mention))
    check = check_with({"bias": 4.0, "missing_name": -9.0, "missing_option": -9.0})
    assert [verdict.found for verdict in check(asked)] == [True, False, True]


def test_an_answer_that_only_repeats_the_question_is_declined_unless_it_was_offered(check_with):
    asked = [
        answered("Who designed Granite?", "Granite", GRANITE),
        answered("What is Granite?", "a mail server", GRANITE),
        answered("Is the mail server Basalt or Granite?", "Granite", GRANITE),
    ]
    assert [verdict.found for verdict in check_with({"bias": 4.0, "repeats_question": -9.0})(asked)] == [0, 1, 1]


@pytest.fixture(scope="module")
def trained_reader(tiny, tmp_path_factory):
    """It learns that the leader is the name, and that the passage gives no cost."""
    model = AutoModelForQuestionAnswering.from_pretrained(tiny["reader"])
    tokenizer, folder = AutoTokenizer.from_pretrained(tiny["reader"]), tmp_path_factory.mktemp("reader")
    context = "Heron: Its leader is Zogen Nibal."
    batch = tokenizer([(LEADER, context), (COST, context)], padding=True, return_tensors="pt")
    start, end = (batch.char_to_token(0, place, 1) for place in (context.index("Zogen"), len(context) - 2))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(80):
        optimiser.zero_grad()
        model(**batch, start_positions=torch.tensor([start, 0]), end_positions=torch.tensor([end, 0])).loss.backward()
        optimiser.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_an_answer_is_declined_where_the_reader_finds_another_or_none(check_with, trained_reader, models):
    leader = passage("Heron", "Its leader is Zogen Nibal.")
    said = [(LEADER, "Zogen Nibal"), (LEADER, "nibal"), (LEADER, "Heron"), (COST, "Zogen Nibal")]
    check = check_with({"bias": 1.0, "reader": 1.0}, reader=Reader(models=models, model=trained_reader))
    assert [verdict.found for verdict in check([answered(*pair, leader) for pair in said])] == [1, 1, 0, 0]
    with pytest.raises(ConfigError, match=r"check\.reader"):
        check_with({"reader": 1.0})


def test_the_reader_scores_a_case_alike_in_any_batch_and_refuses_other_models(tiny, models):
    reader = Reader(models=models, model=tiny["reader"], max_tokens=64)
    short, long = Proposed(LEADER, str(HERON), "birds"), Proposed(COST * 40, str(STAFF) * 40, "Latar")
    together = reader([long, short, short._replace(answer="Latar")])
    assert together[1:] == [pytest.approx(reader([short])[0], abs=1e-4), -math.inf]
    with pytest.raises(ModelError, match="not an extractive"):
        Reader(models=models, model=tiny["reranker"])


def test_the_fit_learns_to_decline_where_a_gold_passage_is_missing(check_with):
    question = "Where does Zogen Nibal of Project Heron work?"
    known = labels(HERON, STAFF, answer="Latar")
    examples = [Example(question=Question(id=str(n), text=question), paragraphs=(), labels=known) for n in range(20)]
    asked = list(cases(examples))
    monologues = []
    for number, case in enumerate(asked):
        evidence = list(filter(case.question.admits, [HERON, STAFF]))
        assert len(evidence) == 1 + case.is_answerable
        log_prob = -number / 100 - 2 * (not case.is_answerable)
        monologues.append(answered(question, "Latar" if STAFF in evidence else "birds", *evidence, log_prob=log_prob))
    assert metrics(asked, monologues, check_with({})(monologues))["unanswerable, declined"] != "20 of 20"
    measured = zip(asked, monologues, check_with({}).measure(monologues), strict=True)
    judged = [(found.features, case.is_right(one)) for case, one, found in measured if found.features]
    after = metrics(asked, monologues, check_with(fit(judged, {}, 0.1))(monologues))
    assert (after["unanswerable, declined"], after["right, but declined"]) == ("20 of 20", "0 of 20")
    # A feature's unit does not change how far its weight moves the log-odds.
    scaled = [[(signs | {"verifier": n * (2 * right - 1)}, right) for signs, right in judged] for n in (1, 10)]
    near, wide = (fit(cases, {}, 10.0)["verifier"] for cases in scaled)
    assert near == pytest.approx(10 * wide, abs=0.02) and near > 0.1
    assert fit(judged, {"bias": 2.0}, 1e6)["bias"] == pytest.approx(2.0, abs=0.01)


def test_the_benchmark_asks_each_question_with_and_without_a_gold_passage(tiny, capsys):
    data = ["data=encyclopedia", "data.train_size=10", "data.eval_size=6", "data.limit=2"]
    main([*data, *tiny_assistant(tiny)])
    printed = json.loads(capsys.readouterr().out)
    assert printed["right"].endswith(" of 2")
    assert printed["unanswerable, declined"].endswith(" of 2")
