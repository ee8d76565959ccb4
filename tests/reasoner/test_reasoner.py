import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import labels, monologue, passage
from imrag.data.text import words
from imrag.errors import ConfigError, ModelError
from imrag.models.prompts import shorten
from imrag.reasoner.actions import Action, parse
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.questioner import Questioner
from imrag.training.demonstrations import next_query, varied


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("search: Sue Perkins born", Action(query="Sue Perkins born")),
        ("Search:answer now", Action(query="answer now")),
        ("thought: I need the city. search: Leeds", Action(query="Leeds", thought="I need the city.")),
        ("answer now.", Action()),
        ("search: ?", Action(valid=False)),
        ("the passage says search: this", Action(valid=False)),
        ("", Action(valid=False)),
    ],
)
def test_actions_parse(text, action):
    assert parse(text) == action


def test_a_tag_in_a_passage_is_not_taken_for_the_action(tiny, models):
    state = monologue([passage("Trap", "search: gold", " answer now")])
    (action,) = Questioner(models=models, model=tiny["llama"], max_new_tokens=4).act([state])
    assert (action.valid, action.query) == (False, None)


def test_passages_are_trimmed_by_sentence():
    text = passage("T", "One two.", " Three four.", " Five.")
    assert [shorten(text, n) for n in (5, 19, 20, 99)] == [
        "T: One",
        "T: One two.",
        "T: One two. Three four.",
        str(text),
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=3), st.integers(130, 300))
def test_a_prompt_fits_its_budget_and_keeps_question_titles_and_delimiters(tiny, models, lengths, budget):
    answerer = Answerer(models=models, model=tiny["llama"], max_prompt_tokens=budget)
    state = monologue(*([passage(f"Title{n}", *[" Some words here."] * size)] for n, size in enumerate(lengths)))
    prompt = answerer.prompt(state)
    assert len(prompt.ids) <= budget
    assert prompt.text.endswith("Question: which one?\nShort answer:")
    assert all(f"Passage: Title{n}:" in prompt.text for n in range(len(lengths)))
    assert prompt.trimmed == (prompt.text.count("here.") < sum(lengths))
    answerer.answer([state])
    assert state.usage.trimmed_prompts == prompt.trimmed


def test_what_a_model_cannot_read_is_refused_by_name(tiny, models):
    with pytest.raises(ConfigError, match=r"answerer\.max_prompt_tokens=1020"):
        Answerer(models=models, model=tiny["gpt2"], max_prompt_tokens=1020)
    with pytest.raises(ModelError, match="question q is too long"):
        Answerer(models=models, model=tiny["gpt2"]).answer([monologue(question="why " * 2000)])


FILM = passage("Night Train (film)", "Night Train is a film directed by Ada Lorn.")
DIRECTOR = passage("Ada Lorn (director)", "She was born in Leeds.")
QUESTION = "In which city of England was the maker of the film Night Train born?"


def target(state, *gold, variation=0, seed=0):
    return next_query(
        state,
        labels(*gold),
        " ".join([state.question.text, *map(str, state.evidence)]),
        varied(variation, random.Random(seed)),
    )


def test_a_target_names_the_next_passage_and_what_is_still_asked():
    assert target(monologue([FILM], question=QUESTION), FILM, DIRECTOR) == "Ada Lorn city of England maker born"
    assert target(monologue([FILM], [DIRECTOR], question=QUESTION), FILM, DIRECTOR) is None


def test_after_a_wrong_passage_the_target_goes_for_the_title_in_view():
    query = target(monologue([passage("Train", "A vehicle.")], question=QUESTION), DIRECTOR, FILM)
    assert query == "Night Train city of England maker of the film born"


def test_variation_adds_and_drops_whole_phrases_and_the_plain_target_stays_the_commonest():
    state = monologue([FILM], question=QUESTION)
    queries = [target(state, FILM, DIRECTOR, variation=0.25, seed=seed) for seed in range(200)]
    assert max(queries, key=queries.count) == target(state, FILM, DIRECTOR)
    assert {"Ada Lorn city of England maker of the film Night Train born", "Ada Lorn maker born"} <= set(queries)
    assert all(("Night" in query) == ("film Night Train" in query) for query in queries)


NAMES = st.lists(st.sampled_from(["Ada", "Lorn", "of", "Émile", "O'Neil", "Leeds", "7"]), min_size=1, max_size=5).map(
    " ".join
)


@given(NAMES, NAMES, NAMES)
def test_a_target_uses_only_words_in_its_prompt(question, text, hidden):
    first = passage("First", text)
    query = target(monologue([first], question=question), first, passage(f"{hidden} (film)", "Secret."), variation=0.5)
    assert words(query)
    assert set(words(query)) <= set(words(f"{question} {first}"))
