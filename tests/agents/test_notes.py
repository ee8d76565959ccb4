"""A monologue with notes: its loop, its prompts, and the examples that its warm-up learns from."""

import re
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, labels, load, official, passage, write
from imrag.agents.im_rag import IMRAG
from imrag.data.encyclopedia import generate
from imrag.data.splits import balanced
from imrag.evaluation.lines import from_line, to_line
from imrag.evaluation.records import Record
from imrag.protocols import Search
from imrag.reasoner.actions import parse
from imrag.reasoner.notes import AnswererWithNotes, QuestionerWithNotes, excerpt
from imrag.refiners.passthrough import PassThrough
from imrag.refiners.trained import TrainedRefiner
from imrag.retrieval.bm25 import BM25
from imrag.retrieval.rounds import next_search
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.training.supervised.spans import as_shown
from imrag.training.supervised.warm_up import WarmUp
from imrag.types import Example, Monologue, Question, Round, Step, StopReason

FILM = passage("Night Train", "A film by Ada Lorn.")
DIRECTOR = passage("Ada Lorn", "She is a film-maker, who makes long films and comes from Leeds.")
NAMESAKE = passage("Ada Lorn (ship)", "Ada Lorn is a ship, born of the Ada Lorn yard.")
CORPUS = corpus(FILM, DIRECTOR, NAMESAKE)
PARTS = {"retriever": BM25(corpus=CORPUS), "refiner": PassThrough(), "answerer": None, "writes_first_query": True}
QUESTION = Question(id="q", text="Where was the maker of Night Train born?")
PLAIN = labels(FILM, DIRECTOR, answer="Leeds")
STEPS = (Step("Night Train >> director", "Ada Lorn", FILM.id), Step("where was #1 born", "Leeds", DIRECTOR.id))
TRIPLES = (("Ada Lorn", "place of birth", "Leeds"), ("The Night Express", "director", "Ada Lorn"))
RECOVERY = [
    "search: Who is the director of Night Train?",
    "thought: Ada Lorn search: Where was Ada Lorn born?",
    "thought: not found search: Where was Ada Lorn born?",
    "thought: Leeds answer now",
]


class Scripted:
    def __init__(self, script):
        self.script = iter(script)

    def act(self, monologues, temperature=0.0):
        return [replace(action := parse(next(self.script)), note=action.thought) for _ in monologues]


def played(script, max_rounds=5):
    return IMRAG(questioner=Scripted(script), **PARTS, max_rounds=max_rounds).run([QUESTION])[0]


def taught(questioner, given_labels, wrong_share):
    example = Example(question=QUESTION, paragraphs=(), labels=given_labels)
    return WarmUp(wrong_share=wrong_share, one_hop_share=0).examples([example], questioner, PARTS["retriever"], 0)


def targets(questioner, given_labels, wrong_share):
    decode = questioner.language_model.tokenizer.decode
    return [decode(target) for _, target in taught(questioner, given_labels, wrong_share)]


@pytest.fixture
def questioner(tiny, models):
    return QuestionerWithNotes(models=models, model=tiny["llama"], lora_rank=None, max_new_tokens=64)


@pytest.mark.parametrize(("max_rounds", "stop"), [(5, StopReason.ANSWERED), (3, StopReason.MAX_ROUNDS)])
def test_a_passage_that_a_note_turns_down_is_no_evidence_and_makes_way_for_the_next(max_rounds, stop):
    monologue = played(RECOVERY, max_rounds)
    assert [(r.kept[0], r.note) for r in monologue.rounds] == [
        (FILM, "Ada Lorn"),
        (NAMESAKE, "not found"),
        (DIRECTOR, "Leeds"),
    ]
    assert (monologue.evidence, monologue.stop) == ([FILM, DIRECTOR], stop)
    again = from_line(to_line(Record(monologue=monologue, facts=None, type=None))).monologue
    assert [round_.note for round_ in again.rounds] == ["Ada Lorn", "not found", "Leeds"]


def test_a_passage_that_was_turned_down_can_answer_a_later_sub_question():
    script = ["search: Which yard?", "thought: not found search: Night Train", "thought: Ada Lorn search: Which yard?"]
    assert played([*script, "thought: Ada Lorn yard answer now"]).evidence == [FILM, NAMESAKE]


def test_with_every_passage_turned_down_the_answerer_still_has_some():
    assert played([RECOVERY[0], "thought: Not found. answer now"]).evidence == [FILM]


def test_the_questioner_sees_the_last_passage_and_the_answerer_those_that_mattered(questioner, tiny, models):
    monologue = played(RECOVERY)
    asked = questioner.prompt(monologue).text
    assert all(text in asked for text in ("thought: Ada Lorn", "thought: not found", DIRECTOR.text))
    assert FILM.text not in asked
    for template, opening in [("instruction", "Answer the question"), ("article", "Article: Night Train")]:
        read = AnswererWithNotes(models=models, model=tiny["t5"], template=template).prompt(monologue).text
        assert read.startswith(opening)
        assert all(text in read for text in (FILM.text, DIRECTOR.text, "Where was Ada Lorn born? Leeds", QUESTION.text))
        assert "ship" not in read and "not found" not in read


@pytest.mark.parametrize(
    ("asking", "dates", "order"),
    [
        ("When was", ["3 May 1921", "c. 987"], ["Day Boat", "Night Train"]),
        ("When was", ["1916May", "1920"], ["Night Train", "Day Boat"]),
        ("When was", ["1921", "May 1921"], []),
        ("When was", ["1921", "not found"], []),
        ("Where was", ["Route 1921", "Route 987"], []),
    ],
)
def test_the_answerer_is_told_which_chain_of_notes_leads_to_the_earlier_year(tiny, models, asking, dates, order):
    steps = [
        ("Who made Night Train?", FILM, "Ada Lorn"),
        (f"{asking} Ada Lorn born?", DIRECTOR, dates[0]),
        ("Who made Day Boat?", passage("Day Boat", "A film by Bo Rusk."), "Bo Rusk"),
        (f"{asking} Bo Rusk born?", passage("Bo Rusk", "He makes films."), dates[1]),
    ]
    rounds = [Round(query=query, candidates=(), kept=(kept,), note=note) for query, kept, note in steps]
    monologue = Monologue(question=Question(id="q", text="Which film's maker is older?"), rounds=rounds)
    for order_dates, expected in [(True, order), (False, [])]:
        read = AnswererWithNotes(models=models, model=tiny["t5"], order_dates=order_dates).prompt(monologue).text
        assert re.findall(r"(?:older|younger): ([^.]+)", read) == expected
        assert ("Passage:" in read) != bool(expected)


def test_balanced_examples_give_rare_types_and_rare_answers_a_larger_share():
    kinds = [("bridge", "Leeds")] * 400 + [("comparison", "no")] * 100 + [("comparison", "Yes")] * 25
    examples = [
        Example(question=Question(id=str(n), text="?"), paragraphs=(), labels=labels(answer=answer), type=type_)
        for n, (type_, answer) in enumerate(kinds)
    ]
    assert Counter(balanced(examples)) == Counter(examples)
    assert Counter(e.labels.answer for e in balanced(examples)[:35]) == {"Leeds": 20, "no": 10, "Yes": 5}


def test_types_choose_the_questions_and_leave_the_corpus_whole(succeeds, fails, tmp_path):
    examples = generate(train_size=1, eval_size=12, validation=0, multihop=True).eval
    command = ["eval", "agent=rag", "answerer=none", "reward=none", "data.train=null"]
    command.append(f"data.eval={write(tmp_path / 'dev.json', list(map(official, examples)))}")
    succeeds(*command, "data.types=[3hop,4hop]", "out=long")
    metrics = load(tmp_path / "long/metrics.json")
    assert list(metrics["by_type"]) == ["3hop", "4hop"]
    assert metrics["setting"]["corpus_size"] == len({p for example in examples for p in example.paragraphs})
    assert "there are: 2hop, 3hop, 4hop" in fails(*command, "data.types=[5hop]")
    generated = generate(train_size=12, eval_size=12, validation=0, multihop=True, types=["3hop"])
    assert {len(example.labels.gold) for example in [*generated.train, *generated.eval]} == {3}


def test_the_refiner_reads_the_sub_question_and_drops_what_was_turned_down(tiny, models):
    refiner = TrainedRefiner(models=models, corpus=CORPUS, model=tiny["reranker"], reads_query=True)
    one, other = (next_search(QUESTION, query, [FILM], [NAMESAKE]) for query in ("Who is Ada Lorn?", "What is Leeds?"))
    (first,), (second,) = refiner.refine([one, other], [[], []])
    assert first.passage == second.passage == DIRECTOR
    assert first.score != second.score


@given(
    st.lists(st.lists(st.sampled_from(["red", "blue", "sky"]), min_size=1, max_size=6).map(" ".join), max_size=8),
    st.integers(1, 30),
)
def test_an_excerpt_keeps_the_first_sentence_and_the_best_one(sentences, words):
    whole = passage("T", "It opens.", *sentences, "The zebra is here.")
    kept = excerpt(whole, "Where is the zebra?", words).sentences
    assert (kept[0], kept[-1]) == ("It opens.", "The zebra is here.")
    assert len(" ".join(kept).split()) <= max(words, 6)


@pytest.mark.parametrize("given_labels", [replace(PLAIN, steps=STEPS), replace(PLAIN, triples=TRIPLES)])
def test_decompositions_and_triples_become_the_same_english_monologue(questioner, given_labels):
    straight, strayed = (targets(questioner, given_labels, share) for share in (0, 1))
    assert straight == [*RECOVERY[:2], RECOVERY[3]]
    assert strayed == RECOVERY


def test_no_target_holds_a_name_that_its_prompt_lacks(questioner):
    assert as_shown("India", "He is an Indian actor.") == "Indian"
    assert as_shown("Bergen", "He is an Indian actor.") is None
    steps = (STEPS[0], Step("When did #1 meet Zoltan?", "Leeds", DIRECTOR.id))
    assert targets(questioner, replace(PLAIN, steps=steps), 0) == RECOVERY[:1]


def test_the_warm_up_teaches_a_model_to_take_notes_and_recover(questioner, tmp_path):
    agent = IMRAG(questioner=questioner, **PARTS, max_rounds=5)
    assert agent.run([QUESTION])[0].stop is StopReason.INVALID_ACTION
    pairs = taught(questioner, replace(PLAIN, steps=STEPS), 1)
    schedule = Schedule(epochs=80, learning_rate=0.01, batch_size=4, save_every=1000)
    fine_tune(questioner.language_model, pairs, Training("warm-up", schedule, 0, tmp_path, tmp_path))
    (monologue,) = agent.run([QUESTION])
    assert [round_.note for round_ in monologue.rounds] == ["Ada Lorn", "not found", "Leeds"]
    assert monologue.evidence == [FILM, DIRECTOR]


@pytest.mark.parametrize("seed", range(3))
def test_the_demos_commoner_wording_finds_the_wrong_page(seed):
    examples = generate(train_size=1, eval_size=150, validation=0, world_seed=seed, multihop=True).eval
    assert {example.type for example in examples} == {"2hop", "3hop", "4hop"}
    retriever = BM25(corpus=corpus(*(p for example in examples for p in example.paragraphs)))
    found = {"Who was": [], "Who did": []}
    for example in examples:
        first, second = example.labels.steps[:2]
        assert example.labels.answer in str(example.labels.gold[-1])
        if (wording := second.question[:7]) in found:
            query = second.question.replace("#1", first.answer)
            (hits,) = retriever.retrieve([Search(question=example.question, query=query)], 1)
            found[wording].append(hits[0].passage == example.labels.gold[1])
    assert len(found["Who was"]) > len(found["Who did"]) > 0
    assert not any(found["Who was"]) and all(found["Who did"])
