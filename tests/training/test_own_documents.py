"""Questions that a model writes from an index, and the recipe that trains on them. A loopback server writes."""

import random
import re

import pytest

import imrag
from helpers import answering, load, passage, tiny_recipe
from imrag.data.encyclopedia import generate
from imrag.models.generator import TextGenerator
from imrag.training.facts import bridges, facts_of
from imrag.training.question_writing import described, written

pytestmark = pytest.mark.slow

NAMES = [example.labels.answer.title() for example in generate(train_size=200, multihop=True, validation=0).train]
WORDS = [name for name in dict.fromkeys(NAMES) if " " not in name][:48]
PROJECTS, LEADERS, TOWNS = WORDS[:16], WORDS[16:32], WORDS[32:]


def writer_reply(_, body, __):
    """It knows the first town by heart, and gives the second away in its question."""
    prompt = body["messages"][0]["content"] if body else ""
    text = TOWNS[0] if prompt.startswith("Answer") else "Yes" if "Response:" in prompt else "Tell me."
    if (led := re.search(r"of (\w+) is (\w+)\.", prompt)) and prompt.endswith(f'"{led[2]}".'):
        text = f"Who leads project {led[1]}?"
    if (home := re.search(r"desk of (\w+) stands in (\w+)\.", prompt)) and prompt.endswith(f'"{home[2]}".'):
        text = f"Where does {home[1]} work{f' in {home[2]}' * (home[2] == TOWNS[1])}?"
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


@pytest.fixture
def url(succeeds, tmp_path):
    (tmp_path / "notes").mkdir()
    for number, (project, leader, town) in enumerate(zip(PROJECTS, LEADERS, TOWNS, strict=True)):
        (tmp_path / f"notes/project{number}.txt").write_text(f"The leader of {project} is {leader}.")
        (tmp_path / f"notes/desk{number}.txt").write_text(f"The desk of {leader} stands in {town}.")
    succeeds("index", "notes", "out=index")
    with answering(writer_reply) as address:
        yield address


def test_a_question_stays_only_if_it_needs_its_passages_and_they_answer_it(url, models, tmp_path):
    def reader(cases):
        return [-9.0 if case.answer == TOWNS[2] else 0.0 for case in cases]

    writer = TextGenerator(models=models, url=url, model="any")
    splits = written(index=tmp_path / "index", writer=writer, reader=reader)
    two_hops = {e.question.text: e.labels for e in splits.everything if len(e.labels.gold) == 2}
    expected = {f"Where does the person who leads project {p} work?": t for p, t in zip(PROJECTS, TOWNS, strict=True)}
    assert {text: labels.answer for text, labels in two_hops.items()} == dict(list(expected.items())[3:])
    for labels in two_hops.values():
        assert labels.steps[1].question == "Where does #1 work?"
        assert all(step.answer in gold.text for step, gold in zip(labels.steps, labels.gold, strict=True))
    assert {e.question.text for e in splits.eval}.isdisjoint(e.question.text for e in splits.train)
    hops = [len(example.labels.gold) for example in (*splits.train, *splits.validation)]
    assert hops.count(2) > 2 * hops.count(1)
    assert all(example.type.startswith("model-written") for example in splits.everything)


def test_a_title_bridges_its_own_passages_even_in_lower_case():
    pages = [
        passage("quill", "The quill tool sorts letters by their date.", " x = quill(Alpha, 99) # Beta"),
        passage("quill (History)", "It was first written by Ada Lorn.", " The first edition came out in 1998."),
        passage("Lunch", "The cook is a cousin of Bo Tarn."),
    ]
    pairs = bridges(facts_of(pages), random.Random(0))
    assert {(first.answer, second.answer, second.about) for first, second in pairs} == {
        ("quill", "Ada Lorn", "quill"),
        ("quill", "1998", "quill"),
    }


@pytest.mark.parametrize(
    ("question", "description"),
    [
        ("What is the name of the server that keeps it?", "the server that keeps it"),
        ("Which firm supplies labels?", "the firm that supplies labels"),
        ("Where is the store located?", "the place where the store is located"),
        ("Which parser does the build use?", "the parser that the build uses"),
        ("Who did Ada marry?", None),
    ],
)
def test_a_question_becomes_a_description_of_its_answer(question, description):
    assert described(question) == description


def test_the_recipe_trains_with_no_labels_and_keeps_the_better_agent(url, tiny, succeeds, fails, tmp_path, monkeypatch):
    monkeypatch.setattr("imrag.training.question_writing._READ_RIGHT", -99)
    start = [*tiny_recipe(tiny, "t5"), "stages.ppo.enabled=false", "stages.eval.enabled=false"]
    succeeds("train", *start, "out=start")
    check = [f"check.model={tiny['reranker']}", f"check.reader.model={tiny['reader']}", f"check.verifier={tiny['t5']}"]
    recipe = ["train", "experiment=own_documents", "run=start", f"data.writer.url={url}", "data.writer.model=any"]
    recipe += [f"data.reader.model={tiny['reader']}", f"reward.progress.model={tiny['encoder']}", "algorithm.steps=1"]
    recipe += [f"stages.conclusion.{key}" for key in check]
    assert "add index=DIR" in fails(*recipe)
    assert "good questions could be written" in fails(*recipe, "index=index", "data.one_hop=1", "data.two_hop=1")
    # A rate this high ruins the Questioner.
    printed = succeeds(*recipe, "index=index", "stages.warmup.learning_rate=1", "out=run").out
    assert "model-written questions. The earlier agent is kept" in " ".join(printed.split())
    assert load(tmp_path / "run/stages/warmup/stage.json")["examples"] > 0

    def played(run, *more):
        return (
            imrag.load(run, index="index", overrides=["check=none", "precision=fp32", *more])
            .ask(f"Who leads {PROJECTS[0]}?")
            .monologue
        )

    assert played("run") == played("start") != played("run", "checkpoint=ppo")
