"""Follow-ups, answers in whole sentences, and the verifier. A loopback server plays the model."""

import math
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

import imrag
from helpers import answering, monologue, passage
from imrag.assistant import Assistant
from imrag.assistant.explanations import explained
from imrag.assistant.follow_ups import Turn, standalone
from imrag.models.generator import TextGenerator
from imrag.reasoner.check import Verdict
from imrag.reasoner.citations import needed_sentences
from imrag.reasoner.features import features_of
from imrag.reasoner.reader import Proposed
from imrag.reasoner.verifier import is_polar, verify
from imrag.types import Hit, Reading, Round


@contextmanager
def saying(reply, probability=0.9):
    """Yields a served model, and the prompts that it was sent."""
    prompts = []

    def respond(_, body, __):
        if body is None:
            return 404, {}
        prompts.append(body["messages"][0]["content"])
        text = reply(prompts[-1]) if callable(reply) else reply
        scores = {"content": [{"token": text, "logprob": math.log(probability)}]}
        return 200, {"choices": [{"message": {"content": text}, "logprobs": scores, "finish_reason": "stop"}]}

    with answering(respond) as url:
        yield TextGenerator(models=None, url=url, model="any"), prompts


@pytest.mark.parametrize(
    ("turn", "question", "said", "expected"),
    [
        (Turn("Who leads Heron?", "Zogen Nibal"), "And what is its aim?", "Heron", "What is Heron's aim?"),
        (Turn("Who leads Heron?", "Zogen Nibal"), "Where is she?", "Zogen Nibal", "Where is Zogen Nibal?"),
        (Turn("Where is the head of Heron?", "Latar", ("Ada Lorn",)), "Is he old?", "Ada Lorn", "Is Ada Lorn old?"),
        (Turn("Where is the head of Heron?", "Latar"), "Is he old?", "the head of Heron", "Is the head of Heron old?"),
        (Turn("who sold the old van?", ""), "Is it red?", "the old van", "Is the old van red?"),
    ],
)
def test_the_model_chooses_what_a_pronoun_stands_for(turn, question, said, expected):
    with saying(said) as (model, prompts):
        assert standalone(question, [turn], model) == expected
    assert f"- {said}" in prompts[0].splitlines()


@pytest.mark.parametrize(
    ("earlier", "question", "said", "expected"),
    [
        ("What licence has Basalt?", "What about Granite?", "licence has Basalt", "What licence has Granite?"),
        ("Who lent the tureen?", "And the \\1 map?", "tureen", "Who lent the \\1 map?"),
        ("Who leads Heron?", "Where is she?", "Marie Curie", "Where is she? (Who leads Heron?)"),
        ("Who leads Heron?", "What about Swift?", "", "What about Swift? (Who leads Heron?)"),
        ("Who leads Heron?", "How long does it take to start Basalt?", "Heron", None),
        ("Who leads Heron?", "Does Granite keep its mail?", "Heron", None),
    ],
)
def test_a_follow_up_takes_only_words_of_the_conversation(earlier, question, said, expected):
    with saying(said) as (model, _):
        assert standalone(question, [Turn(earlier, "Zogen Nibal")], model) == (expected or question)


def test_a_subject_is_carried_through_several_turns():
    with saying("Heron") as (model, _):
        history = [Turn("Who leads Heron?", ""), Turn("What does it count?", "birds")]
        assert standalone("Is it new?", history, model) == "Is Heron new?"


GUIDE = passage(
    "Guide",
    "Lunch is at noon.",
    " To book a room, bring these:",
    " - a badge",
    " - a signed form",
    " Rooms close early, because the guard leaves at six.",
    " Tea, milk and bread are free.",
)


@pytest.mark.parametrize(
    ("question", "short", "numbers"),
    [
        ("How do I book a room?", "bring these", [1, 2, 3]),
        ("Why do rooms close early?", "the guard leaves", [4]),
        ("What is free?", "Tea, milk and bread", [5]),
    ],
)
def test_how_why_and_list_questions_get_whole_sentences(question, short, numbers):
    done = explained(replace(monologue([GUIDE], question=question), answer=short))
    assert done.answer.startswith("".join(GUIDE.sentences[n] for n in numbers).strip())
    assert needed_sentences(done)[: len(numbers)] == [(GUIDE, n) for n in numbers]
    assert "Lunch" not in done.answer and "Tea" not in done.answer.removeprefix("Tea")


@pytest.mark.parametrize("question", ["How many forms do I need?", "When is lunch?"])
def test_a_short_question_keeps_its_short_answer(question):
    assert explained(replace(monologue([GUIDE], question=question), answer="noon")).answer == "noon"


@pytest.mark.parametrize(
    ("question", "answer", "said", "expected"),
    [
        ("When is lunch?", "noon", "Yes.", ("noon", 1)),
        ("When is tea?", "noon", "no", ("noon", -1)),
        ("Is lunch at noon?", "Lunch is at noon", "Yes", ("yes", 1)),
        ("Is lunch at noon?", "no", "Yes", ("no", -1)),
        ("Is lunch hot?", "yes", "It's impossible to say", ("", -1)),
    ],
)
def test_the_verifier_wants_evidence_for_a_yes_or_a_no(question, answer, said, expected):
    with saying(said) as (model, _):
        (judged,) = verify(model, [Proposed(question, "Lunch is at noon.", answer)])
    assert judged == (expected[0], pytest.approx(expected[1] * math.log(9)))


def test_a_row_that_was_read_after_the_answer_is_not_cited():
    rows = [passage(name, f"Name: {name}; Hired: {year}") for name, year in [("Ada", 2004), ("Bo", 1998)]]
    done = replace(monologue(*([row] for row in rows), question="When was Ada hired?"), answer="2004")
    done.rounds = [replace(round_, note=note) for round_, note in zip(done.rounds, ("2004", "1998"), strict=True)]
    answer = Assistant(SimpleNamespace(run=lambda _: [done]), None).ask(done.question.text)
    assert [citation.title for citation in answer.citations] == ["Ada"]


@pytest.mark.parametrize(
    ("last_query", "said", "supports", "expected"),
    [
        ("Heron: {}", "Heron", {"Heron": 0.6, "Latar": 0.8}, "Latar"),
        ("Heron: {}", "Heron", {"Heron": 0.6, "Latar": 0.5}, "Heron"),
        ("Heron: {}", "Heron", {"Heron": 0.95}, "Heron"),
        ("Heron: {}", "Ada", {"Ada": 0.6}, "Ada"),
        ("Where is Heron?", "Ada", {"Ada": 0.6, "from Latar": 0.8}, "from Latar"),
    ],
)
def test_an_unsupported_answer_competes_with_one_from_the_last_search(last_query, said, supports, expected):
    question = "Where is the project that Ada leads?"
    done = replace(monologue(question=question), answer=said)
    for query, note, page in [
        ("What does Ada lead?", "Heron", passage("Ada", "Ada leads Heron.")),
        (last_query.format(question), "Latar", passage("Heron", "Heron is run from Latar.")),
    ]:
        hit = Hit(passage=page, score=1.0, reading=Reading(answer=note, probability=0.3))
        done.rounds.append(Round(query=query, candidates=(hit,), kept=(page,), note=note))

    def reply(asked):
        for one in asked:
            one.answer = {"Where is Heron?": "from Latar"}[one.question.text]

    def check(asked):
        assert {one.question.text for one in asked} == {question}
        return [Verdict(support=supports[m.answer], supported=supports[m.answer] > 0.9, relevance={}) for m in asked]

    agent = SimpleNamespace(run=lambda _: [done], answerer=SimpleNamespace(answer=reply))
    answer = Assistant(agent, check).ask(question)
    assert (answer.text, answer.support) == (expected, supports[expected])
    assert any(expected in citation.sentence for citation in answer.citations)


def test_a_path_is_not_the_word_that_it_spells():
    page = passage("Layout", "The boot loader keeps its files in this folder.", " See /boot for those of the loader.")
    done = replace(monologue([page], question="Which folder has the boot loader's files?"), answer="/boot")
    assert (page, 1) in needed_sentences(done)
    assert [features_of(replace(done, answer=said), "")["repeats_question"] for said in ("/boot", "boot")] == [0, 1]


def test_a_request_or_a_choice_is_no_question_of_yes_or_no():
    asked = ["Isn't it red?", "And may I go?", "Can you tell me who leads?", "Is it red or blue?", "Island or not?"]
    assert list(map(is_polar, asked)) == [True, True, False, False, False]


def test_a_guess_is_shown_as_a_guess_where_the_qualifier_is_not_in_the_evidence(tiny, succeeds, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/rules.md").write_text("Guides get 22 days of study leave a year.")
    succeeds("index", "notes", "out=index")

    def reply(prompt):
        return ("no" if "unpaid" in prompt else "yes") if "Response:" in prompt else "22 days"

    with saying(reply, 0.99) as (model, _):
        served = ["run=null", "agent=rag", "refiner=none", "answerer=openai", f"answerer.url={model.url}"]
        served += [
            "answerer.model=any",
            f"check.model={tiny['reranker']}",
            "check.reader=null",
            "check.weights.reader=0",
        ]
        assert imrag.load(index="index", overrides=served).ask("How much study leave do guides get?").found
        shown = succeeds("ask", "How much unpaid leave do guides get?", "index=index", *served).out
    assert "Answer:" not in shown
    assert (
        "did not settle this: How much unpaid leave do guides get?\nA guess, which they do not confirm: 22 days"
        in shown
    )
