import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, labels, monologue, passage, search
from imrag.data.encyclopedia import generate
from imrag.index.corpus import pooled
from imrag.models import generator
from imrag.protocols import Search
from imrag.reasoner.citations import cite
from imrag.refiners import listwise
from imrag.refiners.chain import Chain
from imrag.refiners.cross_encoder import CrossEncoderRefiner
from imrag.refiners.cues import LINK, PLAIN, cues
from imrag.refiners.rewrite import Rewriter
from imrag.refiners.sentences import SentenceSelector
from imrag.refiners.trained import TrainedRefiner
from imrag.retrieval.bm25 import BM25
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.training.supervised.gold_rounds import GoldRound
from imrag.training.supervised.hops import Hop
from imrag.training.supervised.ranking import train_refiner
from imrag.types import Hit, Passage

FILM = passage("Night Train", "Night Train is a film.", " It won a prize.", " Ada Lorn made it.")
MAKER = passage("Ada Lorn", "Ada Lorn is a director.", " She likes tea.", " She was born in Leeds.")
QUESTION = "Where was the maker of the film Night Train born?"


def hits(*passages):
    return [Hit(passage=p, score=float(-rank)) for rank, p in enumerate(passages)]


def gold_round(one, found, given):
    return GoldRound(search=one, hits=found, labels=given, hop=Hop(one.query, given.gold[-1], given.answer))


def second_hops(examples, retriever):
    lessons = []
    for example in examples:
        one = Search(query=example.question.text, question=example.question, evidence=example.labels.gold[:1])
        lessons.append(gold_round(one, retriever.retrieve([one], 8)[0], example.labels))
    return lessons


def accuracy(refiner, lessons):
    ranked = refiner.refine([lesson.search for lesson in lessons], [lesson.hits for lesson in lessons])
    return sum(lesson.is_gold(found[0].passage) for found, lesson in zip(ranked, lessons, strict=True)) / len(lessons)


def train(refiner, lessons, tmp_path, **schedule):
    places = {"work": tmp_path / "work", "out": tmp_path / "out"}
    train_refiner(refiner, lessons, Training("", Schedule(**schedule), 0, **places), groups=None, link_dropout=0.25)


def test_the_trained_refiner_learns_the_second_hop_of_unseen_questions(tiny, models, tmp_path):
    data = generate(train_size=120, eval_size=40)
    stored = pooled(data=data, cache=tmp_path)
    refiner = TrainedRefiner(models=models, corpus=stored, model=tiny["reranker"])
    lessons, unseen = (second_hops(examples, BM25(corpus=stored)) for examples in (data.train, data.eval))
    assert accuracy(refiner, unseen) < 0.5
    train(refiner, lessons, tmp_path, learning_rate=1e-3)
    assert accuracy(refiner, unseen) > 0.85
    refiner.model.save(tmp_path / "weights.safetensors")
    loaded, unlinked = (TrainedRefiner(models=models, corpus=stored, model=tiny["reranker"], links=n) for n in (10, 0))
    for other in (loaded, unlinked):
        other.model.load(tmp_path / "weights.safetensors")
    assert accuracy(loaded, unseen) == accuracy(refiner, unseen)
    for lesson in unseen:
        found = unlinked.refine([lesson.search], [lesson.hits])[0]
        assert {hit.passage for hit in found} == {hit.passage for hit in lesson.hits}
        assert [hit.score for hit in found] == sorted((hit.score for hit in found), reverse=True)
    # A few more lessons, here with wrong labels, do not undo what many have taught.
    wrong = [gold_round(one.search, one.hits, labels(one.hits[-1].passage)) for one in lessons[:8]]
    train(refiner, wrong, tmp_path / "again")
    assert accuracy(refiner, unseen) > 0.85


def test_the_cross_encoder_learns_what_no_cue_can_see(tiny, models, tmp_path):
    def lesson(number):
        colours = ["red", "blue"][:: 1 if number % 2 else -1]
        found = [passage(f"{number} {place}", colour) for place, colour in enumerate(colours)]
        return gold_round(search("q"), hits(*found), labels(found[colours.index("red")]))

    refiner = TrainedRefiner(models=models, corpus=corpus(FILM), model=tiny["reranker"], links=0)
    unseen = [lesson(number) for number in range(200, 240)]
    # Scored before training too, so that stale scores in the cache would show.
    assert accuracy(refiner, unseen) < 0.9
    train(refiner, [lesson(number) for number in range(100, 200)], tmp_path, epochs=6, learning_rate=3e-3)
    assert accuracy(refiner, unseen) == 1


def test_the_cross_encoder_sees_the_question_and_the_sentence_that_leads_on(tiny, models):
    refiner = TrainedRefiner(models=models, corpus=corpus(FILM), model=tiny["reranker"])
    first, second = refiner.pair(search("anything", FILM, question=QUESTION), MAKER)
    assert (first, second) == (f"{QUESTION} Found Night Train: Ada Lorn made it.", str(MAKER))


@given(st.floats(0.001, 1000), st.floats(-50, 50))
def test_cues_do_not_depend_on_the_scale_of_the_retrievers_scores(scale, shift):
    found, one = hits(FILM, passage("Empty"), MAKER), search("film", question=QUESTION)
    scaled = [Hit(passage=hit.passage, score=hit.score * scale + shift) for hit in found]
    for row, expected in zip(cues(one, scaled, []), cues(one, found, []), strict=True):
        assert len(row) == PLAIN + LINK
        assert row == pytest.approx(expected, abs=1e-6)


@given(st.text("[]>0123456789 a²٣"), st.integers(1, 12))
def test_any_output_gives_a_permutation(text, size):
    assert sorted(listwise.permutation(text, size)) == list(range(size))


def test_an_order_is_mended_and_a_footnote_is_no_label():
    assert listwise.permutation("Of 4: [3] > [9] > [3] > [1]", 4) == [2, 0, 1, 3]
    assert "[1] A: As said (2).\n[2] B" in listwise.prompt(
        search("q"), hits(passage("A", "As said [2]."), passage("B")), str
    )


def test_sliding_windows_carry_the_last_candidate_to_the_top(tiny, models, tmp_path):
    refiner = listwise.ListwiseRefiner(models=models, model=tiny["t5"], window=2, max_new_tokens=8)
    model, found = models.frozen_language_model(tiny["t5"]), hits(*(passage(title, "x") for title in "abcd"))
    example = model.tokenizer.prompt(listwise.prompt(search("q"), found[:2], str)), model.tokenizer.target("[2]", 8)
    schedule = Schedule(epochs=60, learning_rate=0.01, save_every=999)
    fine_tune(model, [example], Training("", schedule, 0, tmp_path / "c", tmp_path / "w"))
    ranked = refiner.refine([search("q")] * 3, [found, found[:1], []])
    assert ["".join(hit.passage.title for hit in row) for row in ranked] == ["dabc", "a", ""]


def test_a_chain_reranks_then_shortens_and_citations_keep_their_numbers(models):
    chain = Chain(steps={"a": CrossEncoderRefiner(models=models), "b": SentenceSelector(models=models, passages=1)})
    question = "In which city was Ada Lorn born?"
    best, other = (hit.passage for hit in chain.refine([search(question, question=question)], [hits(FILM, MAKER)])[0])
    assert best.sentences == ("Ada Lorn is a director.", " She was born in Leeds.")
    assert (best.whole, best.id, other) == (MAKER, MAKER.id, FILM)
    assert cite(monologue([best], question=question)) == [("Ada Lorn", 2)]


def test_text_without_boundaries_is_shortened_too(models):
    found = SentenceSelector(models=models).refine(
        [search("birthplace, born")], [hits(passage("Ada Lorn", MAKER.text))]
    )
    assert found[0][0].passage.text == "Ada Lorn is a director. She was born in Leeds."


def test_a_rewritten_passage_keeps_its_title_and_source(tiny, models):
    first, second = Rewriter(models=models, model=tiny["llama"], max_new_tokens=5).refine(
        [search("q")], [hits(FILM, MAKER)]
    )[0]
    assert first.passage.text not in ("", FILM.text)
    assert (first.passage.title, first.passage.whole, second.passage) == (FILM.title, FILM, MAKER)


@pytest.mark.parametrize("film", [FILM, Passage(title=FILM.title, sentences=("By Lorn.",), source=FILM)])
def test_citations_hold_the_link_and_the_answer_and_leave_out_a_spare_passage(film):
    answered = monologue([film], [MAKER], [passage("Train", "A maker of film.")], question=QUESTION)
    answered.answer = "Leeds"
    assert cite(answered) == [("Night Train", 0), ("Night Train", 2), ("Ada Lorn", 2)]


def test_a_passage_without_sentences_is_not_cited():
    assert cite(monologue([passage("Empty")], [passage("Blank", " ", "Text.")])) == [("Blank", 1)]


def test_rank_vicuna_reads_its_own_roles_and_no_chat_template(tiny, models, monkeypatch):
    read, real = [], generator.decode
    monkeypatch.setattr(generator, "decode", lambda model, ids, **more: read.extend(ids) or real(model, ids, **more))
    settings = {"prompt": "rank_vicuna", "max_prompt_tokens": 1000, "max_new_tokens": 1}
    refiner = listwise.ListwiseRefiner(models=models, model=tiny["llama"], **settings)
    refiner.refine([search("who made it")], [hits(passage("A: B", "As said [2]."), MAKER)])
    text = models.frozen_language_model(tiny["llama"]).tokenizer.inner.decode(read[0])
    assert text.startswith("A chat between a curious user") and text.endswith(" ASSISTANT:")
    assert " USER: I will provide you with 2 passages" in text
    assert "query: who made it.\n\n[1] Title: A: B Content: As said (2).\n[2] Title: " in text
