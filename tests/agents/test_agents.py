import pytest

from helpers import corpus, passage
from imrag.agents.closed_book import ClosedBook
from imrag.agents.im_rag import IMRAG
from imrag.agents.rag import RAG
from imrag.reasoner.actions import parse
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.fixed_queries import FixedQueries
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.bm25 import BM25
from imrag.types import Question, StopReason

FILM = passage("Night Train", "A film by Ada Lorn.")
DIRECTOR = passage("Ada Lorn", "She lives in Leeds.")
OTHER = passage("Train", "A vehicle.")
PARTS = {"retriever": BM25(corpus=corpus(FILM, DIRECTOR, OTHER)), "refiner": PassThrough(), "answerer": None}
PLAIN = {"max_rounds": 3, "writes_first_query": False, "acts_at_cap": False}
QUESTION = Question(id="q", text="Where is the maker of Night Train?")


class Scripted:
    """A Questioner that says, for each question, what its script says."""

    def __init__(self, **scripts):
        self.scripts = {id_: iter(script) for id_, script in scripts.items()}
        self.batches = []

    def act(self, monologues, temperature=0.0):
        self.batches.append([m.question.id for m in monologues])
        return [parse(next(self.scripts[m.question.id])) for m in monologues]


def test_live_episodes_share_a_batch_and_each_stops_for_its_own_reason():
    questioner = Scripted(a=["search: Ada Lorn", "answer now"], b=["gibberish"], c=["search: zebra", "search: train"])
    a, b, c = IMRAG(questioner=questioner, **PARTS, **PLAIN).run(
        [Question(id=id_, text=QUESTION.text) for id_ in "abc"]
    )
    assert questioner.batches == [["a", "b", "c"], ["a", "c"]]
    assert (a.evidence, a.stop) == ([FILM, DIRECTOR], StopReason.ANSWERED)
    assert (b.evidence, b.stop) == ([FILM], StopReason.INVALID_ACTION)
    assert (c.evidence, c.stop, len(c.rounds)) == ([FILM, OTHER], StopReason.MAX_ROUNDS, 3)


def test_with_fixed_rounds_the_question_stands_in_for_a_missing_query():
    questioner = Scripted(q=["thought: who? search: Leeds", "answer now"])
    agent = IMRAG(questioner=questioner, **PARTS, max_rounds=2, learned_stopping=False, acts_at_cap=False)
    rounds = agent.run([QUESTION])[0].rounds
    assert [(r.thought, r.query, r.valid) for r in rounds] == [("who?", "Leeds", True), ("", QUESTION.text, False)]


@pytest.mark.parametrize(("add_passage", "second"), [(False, OTHER), (True, DIRECTOR)])
def test_fixed_queries(add_passage, second):
    agent = IMRAG(questioner=FixedQueries(add_passage=add_passage), **PARTS, max_rounds=2)
    assert agent.run([QUESTION])[0].evidence == [FILM, second]


def test_rag_reads_the_top_k_in_one_round_and_closed_book_reads_nothing(tiny, models):
    answerer = Answerer(models=models, model=tiny["t5"])
    (rag,) = RAG(**PARTS | {"answerer": answerer}, top_k=2, candidates=1).run([QUESTION])
    (closed,) = ClosedBook(answerer=answerer).run([QUESTION])
    assert (rag.evidence, len(rag.rounds), closed.evidence) == ([FILM, OTHER], 1, [])
    assert None not in (rag.answer, closed.answer)
    assert rag.usage.prompt_tokens > closed.usage.prompt_tokens
