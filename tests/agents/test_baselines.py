"""The oracle, IRCoT and prompted IM-RAG. Tiny models are taught their lines, since they can follow no instruction."""

from dataclasses import replace

import pytest

from helpers import corpus, labels, load, monologue, passage
from imrag.agents.im_rag import IMRAG
from imrag.agents.ircot import IRCoT
from imrag.agents.oracle import Oracle
from imrag.data.splits import Splits
from imrag.errors import DataError
from imrag.reasoner.actions import parse
from imrag.reasoner.prompted import ChainOfThought, PromptedQuestioner, first_step, next_sentence
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.bm25 import BM25
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Example, Question, StopReason

APPLE, RED, SKY = passage("apple", "It is red."), passage("red", "A colour."), passage("sky", "Up.")
QUESTION = Question(id="q", text="apple?")
PARTS = {"retriever": BM25(corpus=corpus(APPLE, RED, SKY)), "refiner": PassThrough(), "answerer": None}


def taught(role, tiny, models, tmp_path, lessons):
    speaker = role(models=models, model=tiny["llama"], max_prompt_tokens=1024)
    speaker.language_model = models.language_model(tiny["llama"], "taught", None)
    pairs = [(speaker.prompt(state).ids, speaker.target(text)) for state, text in lessons]
    schedule = Schedule(epochs=80, learning_rate=0.01, batch_size=2, save_every=1000)
    fine_tune(speaker.language_model, pairs, Training("lines", schedule, 0, tmp_path, tmp_path))
    return speaker


def test_ircot_searches_with_each_sentence_until_one_gives_the_answer(tiny, models, tmp_path):
    first, second = monologue([APPLE], question="apple?"), monologue([APPLE], [RED], question="apple?")
    second.rounds[1] = replace(second.rounds[1], thought="It is red.")
    lessons = [(first, "It is red. sky sky"), (second, "the answer is red.")]
    reasoner = taught(ChainOfThought, tiny, models, tmp_path, lessons)
    assert reasoner.prompt(second).text.endswith("A: It is red.")
    (found,) = IRCoT(reasoner=reasoner, **PARTS, max_rounds=4).run([QUESTION])
    assert [round_.query for round_ in found.rounds] == ["apple?", "It is red."]
    assert (found.evidence, found.stop, found.usage.prompts) == ([APPLE, RED], StopReason.ANSWERED, 2)
    (forced,) = IRCoT(reasoner=reasoner, **PARTS, max_rounds=3, min_rounds=3).run([QUESTION])
    assert [round_.query for round_ in forced.rounds] == ["apple?", "It is red.", "apple?"]


def test_a_prompted_questioner_drives_the_same_loop(tiny, models, tmp_path):
    lessons = [(monologue([APPLE], question="apple?", query="apple?"), "search: red found: sky")]
    questioner = taught(PromptedQuestioner, tiny, models, tmp_path, lessons)
    (found,) = IMRAG(questioner=questioner, **PARTS, max_rounds=2, writes_first_query=False).run([QUESTION])
    assert (found.rounds[1].query, found.evidence) == ("red", [APPLE, RED])


@pytest.mark.parametrize(
    ("text", "query", "valid"),
    [
        ("step 2: search: Bern river found: Bern: ...", "Bern river", True),
        ("`search: Bern`", "Bern", True),
        ("Answer now. The river is the Aare", None, True),
        ("The river is the Aare", None, False),
    ],
)
def test_a_prompted_step_is_read_leniently(text, query, valid):
    action = parse(first_step(text))
    assert (action.query, action.valid) == (query, valid)


def test_the_next_sentence_is_the_first_new_one():
    text = "J. S. Bach worked at St. Thomas. It is in Leipzig. So"
    assert next_sentence(text, []) == "J. S. Bach worked at St. Thomas."
    assert next_sentence(text, ["J. S. Bach worked at St. Thomas."]) == "It is in Leipzig."
    assert next_sentence("", []) == ""


def test_the_oracle_looks_for_gold_in_the_corpus_and_says_what_is_nowhere():
    def oracle(*passages):
        example = Example(question=QUESTION, paragraphs=(APPLE,), labels=replace(labels(APPLE, RED), gold=(APPLE,)))
        data = Splits(train=[], validation=[], eval=[example], everything=[example])
        return Oracle(data=data, corpus=corpus(*passages), answerer=None)

    assert oracle(SKY, RED).run([QUESTION])[0].evidence == [APPLE, RED]
    with pytest.raises(DataError, match="'red' of question q"):
        oracle(SKY)


@pytest.mark.parametrize(("agent", "role"), [("ircot", "reasoner"), ("prompted", "questioner")])
def test_a_prompted_agent_runs_from_the_command_and_trains_nothing(tiny, succeeds, tmp_path, agent, role):
    data = ["data=encyclopedia", "data.train_size=10", "data.eval_size=3", "answerer=none", "reward=none"]
    succeeds("train", *data, f"agent={agent}", f"agent.{role}.model={tiny['llama']}", "out=run")
    assert [path.name for path in (tmp_path / "run/stages").iterdir()] == ["eval"]
    metrics = load(tmp_path / "run/metrics.json")
    assert metrics["generated_tokens"] > 0
    assert list(metrics["setting"]["models"]) == [f"agent.{role}"]
