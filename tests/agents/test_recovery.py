from helpers import corpus, passage
from imrag.agents.im_rag import IMRAG
from imrag.agents.title_links import TitleLinks
from imrag.reasoner.fixed_queries import FixedQueries
from imrag.refiners.sentences import SentenceSelector
from imrag.retrieval.bm25 import BM25
from imrag.types import Hit, Question, StopReason

DECOY = passage("Night Train (song)", "A night train song.", "It is long.", "It is loud.")
FILM = passage("Night Train (film)", "A film by Ada Lorn.")
MAKER = passage("Ada Lorn", "She lives in Leeds, by a train line.")
OTHER = passage("Train", "A vehicle.")
CORPUS = corpus(DECOY, FILM, MAKER, OTHER)
QUESTIONS = [Question(id="q", text="Where is the maker of the film Night Train?")]


class Odds:
    """A Refiner that slightly prefers the decoy at first, and is sure of the maker once it has the film."""

    def refine(self, searches, candidates):
        ranked = []
        for search, hits in zip(searches, candidates, strict=True):
            odds = {MAKER: 4.0} if FILM in search.evidence else {FILM: 0.0, DECOY: 0.5}
            odds |= {FILM: 0.6} if search.evidence == (DECOY,) else {}
            rescored = [Hit(passage=hit.passage, score=odds.get(hit.passage, -9.0)) for hit in hits]
            ranked.append(sorted(rescored, key=lambda hit: -hit.score))
        return ranked


def run(**settings):
    parts = {"questioner": FixedQueries(), "retriever": BM25(corpus=CORPUS), "refiner": Odds(), "answerer": None}
    return IMRAG(**parts | {"max_rounds": 2} | settings).run(QUESTIONS)[0]


def test_a_beam_recovers_from_a_wrong_first_passage_and_counts_what_it_gave_up():
    assert run().evidence == [DECOY, FILM]
    found = run(beam=3)
    assert (found.evidence, found.stop) == ([FILM, MAKER], StopReason.MAX_ROUNDS)
    assert [round_.kept for round_ in found.abandoned] == [(FILM,)]
    assert run(beam=3, beam_margin=0.1).evidence == [DECOY, FILM]


def test_a_third_round_and_a_final_choice_recover_too():
    assert run(max_rounds=3).evidence == [DECOY, FILM, MAKER]
    assert run(max_rounds=3, read=2).evidence == [FILM, MAKER]


def test_runners_up_fill_the_evidence_without_repeats():
    assert run(max_rounds=1, read=2).evidence == [DECOY, FILM]
    assert sorted(p.title for p in run(read=9).evidence) == sorted(p.title for p in CORPUS.passages)


def test_a_shortened_passage_is_not_retrieved_again(tiny, models):
    found = run(refiner=SentenceSelector(models=models, model=tiny["reranker"], sentences=1), max_rounds=4)
    assert any(p.source for p in found.evidence)
    assert {p.whole for p in found.evidence} == set(CORPUS.passages)


def test_title_links_follows_a_name_and_falls_back_on_the_retriever():
    linked = corpus(
        FILM, passage("Ada Lorn", "She lives in Leeds."), passage("Rail", "Maker of a film of a night train.")
    )
    agent = TitleLinks(corpus=linked, retriever=BM25(corpus=linked), answerer=None)
    named, unnamed = agent.run([*QUESTIONS, Question(id="r", text="who lives in leeds")])
    assert [p.title for p in named.evidence] == ["Night Train (film)", "Ada Lorn"]
    assert [p.title for p in unnamed.evidence] == ["Ada Lorn"]
