"""The headline agent: the Planner's actions, what it is taught, and the Answerer's cascade."""

import random
from dataclasses import replace

import pytest

from helpers import corpus, labels, passage
from imrag.agents.im_rag import IMRAG
from imrag.evaluation.lines import from_line, to_line
from imrag.evaluation.records import Record
from imrag.exporting.examples import examples
from imrag.reasoner.cascade import CascadeAnswerer
from imrag.reasoner.planner import Planner
from imrag.retrieval.bm25 import BM25
from imrag.rewards.progress_tracker import ProgressTracker
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.training.supervised.gold_rounds import gold_rounds
from imrag.training.supervised.warm_up import WarmUp, demonstrate
from imrag.types import Example, Monologue, Question, Reading, Step, Transition

FILM = passage("Night Train (film)", "A film of 1950.", "It is long.", "Its director is Ada Lorn.")
BOAT = passage("Day Boat", "Its director is Bo Rusk.")
ADA = passage("Ada Lorn", "She is a film-maker, who makes long films.", "She was born on 3 May 1921 in Leeds.")
BO = passage("Bo Rusk", "He was born on 9 April 1921.")
SHIP = passage("Ada Lorn (ship)", "Ada Lorn is a ship, born of the Ada Lorn yard in 1800.")
SPANS = {FILM: "Ada Lorn", BOAT: "Bo Rusk", ADA: "3 May 1921", BO: "9 April 1921", SHIP: "1800"}
RETRIEVER = BM25(corpus=corpus(*SPANS))
BORN = Question(id="q", text="When was the director of Night Train born?")
OLDER = Question(id="o", text="Which film has the older director, Night Train or Day Boat?")
CHAIN = ["search: Who is the director of Night Train?", "search: When was #1 born?"]
BOTH = [*CHAIN, "second, search: Who is the director of Day Boat?", "search: When was #3 born?"]
WRITTEN = Transition(prompt_ids=(), action_ids=())
# It only reads and writes actions, so it needs no model.
TEXT = Planner.__new__(Planner)


class Reads:
    """Keeps the Retriever's order, in which the ship comes before its namesake."""

    def __init__(self, probability=0.9):
        self.probability = probability

    def refine(self, searches, candidates):
        return [[self.read(hit, 2 - place) for place, hit in enumerate(hits)] for hits in candidates]

    def read(self, hit, score):
        span = SPANS[hit.passage]
        support = tuple(0.9 if span in sentence else 0.1 for sentence in hit.passage.sentences)
        return replace(hit, score=score, reading=Reading(answer=span, probability=self.probability, support=support))


class Scripted:
    def __init__(self, script):
        self.script = iter(script)

    def act(self, monologues, temperature=0.0):
        return [TEXT.parse(next(self.script), monologue, WRITTEN) for monologue in monologues]


def agent_with(questioner, answerer=None, probability=0.9):
    parts = {"retriever": RETRIEVER, "refiner": Reads(probability), "questioner": questioner, "answerer": answerer}
    return IMRAG(**parts, keep=2, max_rounds=6)


def played(script, question=BORN, **settings):
    return agent_with(Scripted(script), **settings).run([question])[0]


@pytest.fixture
def answerer(tiny, models):
    return CascadeAnswerer(models=models, model=tiny["t5"], max_new_tokens=4)


def test_the_search_goes_on_from_the_chosen_passage_and_the_runners_up_stay_evidence():
    monologue = played([*CHAIN, "second, answer now"])
    assert [(r.query, r.note) for r in monologue.rounds][1] == ("When was Ada Lorn born?", "3 May 1921")
    assert monologue.trail == [FILM, ADA]
    assert monologue.evidence == [FILM, ADA, BOAT, SHIP]
    again = from_line(to_line(Record(monologue=monologue, facts=None, type=None))).monologue
    assert [p.id for p in again.trail] == [FILM.id, ADA.id]
    assert again.rounds[1].candidates[1].reading == monologue.rounds[1].candidates[1].reading


def test_a_monologue_gives_back_the_actions_that_made_it(tiny, models):
    script = [*BOTH, f"not found, {BOTH[-1]}", "answer now: later"]
    monologue = played(script, OLDER)
    roles = {"questioner": Planner(models=models, model=tiny["t5"])}
    assert [
        row["completion"] for row in examples([Record(monologue=monologue, facts=None, type=None)], roles)
    ] == script


def test_a_passage_that_is_turned_down_makes_way_for_the_next():
    assert played([*CHAIN, f"not found, {CHAIN[1]}", "answer now"]).trail == [FILM, ADA]


def test_a_question_stays_text_where_it_looks_like_a_mark():
    question = Question(id="q", text="Who directed the #1 film Night Train? answer now")
    monologue = played(["search: the question", "search: #1: the question", "answer now"], question)
    assert [r.query for r in monologue.rounds] == [question.text, f"Ada Lorn: {question.text}"]


def test_the_tracker_pays_for_a_gold_runner_up_unless_it_is_passed_over(tiny, models):
    tracker = ProgressTracker(models=models, model=tiny["encoder"], floor=0.9999)
    monologues = [played([*CHAIN, closing]) for closing in ("second, answer now", "answer now")]
    followed, passed_over = tracker(monologues, [labels(FILM, ADA)] * 2)
    assert (followed.rounds, followed.final) == ((1, 1), 0)
    assert (passed_over.rounds, passed_over.final) == ((1, 1), -1)


@pytest.mark.parametrize(("comparison", "answer"), [("earlier", "Day Boat"), ("later", "Night Train"), ("same", "no")])
def test_a_comparison_answers_with_the_name_that_the_question_uses(answerer, comparison, answer):
    monologue = played([*BOTH, f"answer now: {comparison}"], OLDER, answerer=answerer)
    assert (monologue.answer, monologue.usage.prompts) == (answer, 0)
    assert monologue.citations == [("Night Train (film)", 2), ("Ada Lorn", 1), ("Day Boat", 0), ("Bo Rusk", 0)]


def test_the_large_model_reads_only_where_the_notes_are_unsure_or_may_not_be_compared(answerer):
    sure, unsure, again = (played([*CHAIN, "second, answer now"], answerer=answerer, probability=p) for p in (1, 0, 0))
    assert (sure.answer, sure.usage.prompts, sure.evidence) == ("3 May 1921", 0, [FILM, ADA])
    assert (unsure.usage.prompts, unsure.evidence) == (1, [FILM, ADA, BOAT, SHIP])
    assert again == unsure
    answerer.order_dates = False
    assert played([*BOTH, "answer now: earlier"], OLDER, answerer=answerer).usage.prompts == 1


def test_the_readers_support_chooses_the_sentences_within_the_budget(answerer):
    answerer.passage_words = 30
    text = answerer.prompt(played([*CHAIN, "second, answer now"])).text
    assert all(wanted in text for wanted in (FILM.sentences[2], ADA.sentences[1], SHIP.text, "born? 3 May 1921"))
    assert FILM.sentences[1] not in text and ADA.sentences[0] not in text


def test_passages_that_no_search_ranked_are_read_too(answerer):
    text = answerer.prompt(Monologue(question=BORN, chosen=(FILM, ADA))).text
    assert str(FILM) in text and str(ADA) in text


def taught(question, given):
    rounds = gold_rounds(Example(question=question, paragraphs=(), labels=given), RETRIEVER, 5)
    return [TEXT.format(a, state) for state, a in demonstrate(question, rounds, 0, random.Random(0), runners_up=True)]


def test_triples_teach_sub_questions_and_the_comparison_that_gives_the_answer():
    triples = [(FILM, "director"), (BOAT, "director"), (ADA, "date of birth"), (BO, "date of birth")]
    given = labels(FILM, BOAT, ADA, BO, answer="Day Boat")
    given = replace(given, triples=tuple((p.title, relation, SPANS[p]) for p, relation in triples))
    assert taught(OLDER, given) == [*(action.removeprefix("second, ") for action in BOTH), "answer now: earlier"]
    assert taught(OLDER, replace(given, answer="Night Train"))[-1] == "answer now: later"


@pytest.mark.parametrize(
    ("relation", "second"), [("was born on", "#1 was born on when?"), ("first saw the light on", "#1: the question")]
)
def test_a_derivation_teaches_a_sub_question_only_in_the_questions_own_words(relation, second):
    given = replace(
        labels(ADA, FILM, answer="3 May 1921"), derivations=((ADA.title, "Ada Lorn", relation, "3 May 1921"),)
    )
    assert taught(BORN, given) == ["search: the question", f"search: {second}", "answer now"]


def test_the_warm_up_teaches_two_hops_for_a_chain_and_one_for_an_easy_question(tiny, models, tmp_path):
    planner = Planner(models=models, model=tiny["llama"], lora_rank=None)
    steps = (Step("Night Train >> director", "Ada Lorn", FILM.id), Step("#1 >> date of birth", "3 May 1921", ADA.id))
    example = Example(question=BORN, paragraphs=(), labels=replace(labels(FILM, ADA, answer="3 May 1921"), steps=steps))
    easy, agent = Question(id="e", text="Who is the director of Night Train?"), replace(agent_with(planner), keep=1)
    assert agent.run([BORN])[0].rounds == []
    pairs = WarmUp(wrong_share=0, one_hop_share=1).examples([example] * 6, planner, RETRIEVER, 0)
    schedule = Schedule(epochs=25, learning_rate=0.01, batch_size=6, save_every=1000)
    fine_tune(planner.language_model, pairs, Training("warm-up", schedule, 0, tmp_path, tmp_path))
    chain, one = agent.run([BORN, easy])
    assert [r.query for r in chain.rounds][:2] == [easy.text, "When was Ada Lorn born?"]
    assert [(r.query, r.note) for r in one.rounds] == [(easy.text, "Ada Lorn")]
