import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import monologue, passage
from imrag.errors import ConfigError, ModelError
from imrag.models.prompts import shorten
from imrag.protocols import Action
from imrag.reasoner.actions import parse
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.questioner import KeywordQuestioner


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
    (action,) = KeywordQuestioner(models=models, model=tiny["llama"], max_new_tokens=4).act([state])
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
