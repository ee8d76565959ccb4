"""`imrag ask`, the Python API, and training on a user's own pairs."""

import csv
import io
import json
import shutil

import pytest

import imrag
from helpers import UNTRAINED, answering, lines, load, pdf, tiny_assistant, tiny_recipe
from imrag.data.encyclopedia import generate
from imrag.errors import DataError

QUESTION = "Where does the leader of Project Heron work?"
BARE = ["run=null", "answerer=none", "refiner=none", "check=none"]


@pytest.fixture
def notes(succeeds, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/heron.md").write_text("Project Heron counts birds. Its leader is Zogen Nibal.")
    pdf(tmp_path / "notes/staff.pdf", "Lunch is served at noon.", "Zogen Nibal has a desk in Latar.")
    succeeds("index", "notes", "out=index")


@pytest.fixture
def trained(tiny, succeeds, tmp_path):
    shutil.copytree(tiny["t5"], tmp_path / "models/t5")
    quick = ["stages.ppo.enabled=false", "stages.eval.enabled=false"]
    succeeds("train", *tiny_recipe(tiny | {"t5": tmp_path / "models/t5"}, "t5"), *quick, "out=run")


def test_the_untrained_agent_follows_a_name_into_a_second_file(tiny, notes, succeeds):
    arguments = ["ask", QUESTION.replace("work", "have a desk"), "index=index", *tiny_assistant(tiny)]
    answer = json.loads(succeeds(*arguments, "--json").out)
    assert "Zogen Nibal" in answer["rounds"][1]["query"]
    places = {(c["file"], c["page"], c["line"]) for c in answer["citations"]}
    assert places == {("heron.md", None, 1), ("staff.pdf", 2, None)}


def test_the_rounds_the_answer_its_verdict_and_its_sources_are_shown_in_order(tiny, notes, succeeds):
    check = [f"check.model={tiny['reranker']}", f"check.entailment.model={tiny['entailment']}"]
    with answering(lambda *_: (200, {"choices": [{"message": {"content": "Latar"}}]})) as url:
        served = ["answerer=openai", f"answerer.url={url}/v1", "answerer.model=any", "refiner=none", *UNTRAINED]
        shown = succeeds("ask", QUESTION, "index=index", *served, "check=provenance", "check.threshold=1", *check).out
    order = ["Round 1", "Round 2", "Answer:", "does NOT support", "[1] heron.md", "[2] staff.pdf", "a desk in Latar."]
    assert [shown.rindex(text) for text in order] == sorted(shown.rindex(text) for text in order)


@pytest.mark.parametrize(
    "question", ['Who, or "what", is Heron\'s?', "苍鹭项目是谁领导的？", "E=mc2 is whose?", "[red]${oc.env:HOME}[/red]"]
)
def test_a_question_stays_as_it_was_typed(notes, succeeds, question):
    bare = ["index=index", *BARE]
    assert json.loads(succeeds("ask", "--json", *bare, question).out)["question"] == question
    assert f"Round 1 searches: {question}" in succeeds("ask", question, *bare).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["index=index"], "ask something first"),
        ([" ", "index=index"], "the question is empty"),
        (["a" * 3000, "index=index"], "the limit is 2,000"),
        (["Who", "leads?", "index=index"], "one question, in quotes"),
        (["Who?", "index=index", "within=notes/heron.md", *BARE], "no file or folder notes/heron.md; paths start"),
        (["Who?"], "name what to search"),
        (["Who?", "index=notes"], "notes"),
        (["Who?", "index=index", "agent=oracle", *BARE], "searches by the labels"),
        (["Who?", "index=index", "agent=rag", "retriever=noisy", *BARE], "by the labels"),
    ],
)
def test_a_mistake_in_asking_gets_one_line(notes, fails, monkeypatch, arguments, message):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert message in fails("ask", *arguments)


def test_it_says_what_it_could_not_settle(tiny, notes, succeeds):
    arguments = ["ask", QUESTION, "index=index", *tiny_assistant(tiny), "check.decline_below=1"]
    answer = json.loads(succeeds(*arguments, "--json").out)
    assert (answer["found"], answer["supported"]) == (False, False)
    assert answer["unsettled"] == QUESTION and isinstance(answer["answer"], str)
    shown = succeeds(*arguments).out
    assert "Answer:" not in shown and "[1] heron.md" in shown.partition("Not found.")[2]


def test_without_a_question_it_holds_a_conversation(notes, succeeds, monkeypatch):
    typed = f"Who leads Project Heron?\n\n{'a' * 3000}\nAnd what does it count?\n"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    printed = succeeds("ask", "index=index", *BARE, "--json")
    asked = [json.loads(line)["standalone"] for line in printed.out.splitlines()]
    assert asked == ["Who leads Project Heron?", "what does it count? (Who leads Project Heron?)"]
    assert "the limit is 2,000" in printed.err


def test_a_filter_keeps_the_search_to_its_files_and_folders(succeeds, tmp_path):
    for name in ("new é/a.txt", "new é/deep/b.txt", "new é 2/c.txt", "old/d.txt"):
        (tmp_path / "notes" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "notes" / name).write_text(f"The heron of {name} nests here.")
    succeeds("index", "notes", "out=index")
    rag = ["agent=rag", "agent.top_k=9", *BARE]
    answer = imrag.load(index="index", overrides=rag).ask("heron", within="new é/")
    assert {passage.origin.file for passage in answer.monologue.evidence} == {"new é/a.txt", "new é/deep/b.txt"}
    printed = succeeds("ask", "within=new é 2", "within=./old/d.txt", "heron", "index=index", *rag, "--json")
    assert {kept["file"] for kept in json.loads(printed.out)["rounds"][0]["kept"]} == {"new é 2/c.txt", "old/d.txt"}


def test_a_model_server_answers_in_sentences_that_cite_real_sources(notes):
    def reply(path, body, headers):
        prompt = body["messages"][0]["content"] if body else ""
        text = "Zogen Nibal" if "leader of Project Heron?" in prompt else "Latar"
        if "[2] staff: Zogen Nibal has a desk in Latar." in prompt:
            text = "Zogen Nibal leads it [1] and works in Latar [2] [7], at desks[3]"
        return 200, {"choices": [{"message": {"content": text}, "finish_reason": "length" if "[" in text else "stop"}]}

    with answering(reply) as url:
        served = ["answerer=openai", f"answerer.url={url}/v1", "answerer.model=any", *UNTRAINED, *BARE[2:]]
        answer = imrag.load(index="index", overrides=served).ask(QUESTION)
    assert answer.text == "Latar"
    assert answer.reply.startswith("Zogen Nibal leads it [1] and works in Latar [2], at desks[3] ... (cut short")


def test_python_gets_the_commands_answer_and_sees_each_round(tiny, notes, succeeds, tmp_path, capsys):
    agent, seen = imrag.load(index=tmp_path / "index", overrides=tiny_assistant(tiny)), []
    assert tuple(capsys.readouterr()) == ("", "")
    answer = agent.ask(QUESTION, on_round=lambda round_: seen.append(round_.query))
    assert answer.to_dict() == json.loads(succeeds("ask", QUESTION, "index=index", *tiny_assistant(tiny), "--json").out)
    assert seen == [round_.query for round_ in answer.monologue.rounds]
    with pytest.raises(DataError, match="empty"):
        agent.ask("")
    assert "Project Heron" in agent.ask("What does it count?", history=[answer]).monologue.question.text
    with pytest.raises(DataError, match=r"history\[0\]"):
        agent.ask("What does it count?", history=[QUESTION])


def test_a_run_works_after_a_move_without_its_cache_or_its_models_folder(notes, trained, tmp_path):
    before = imrag.load("run", index="index", overrides=["check=none"]).ask(QUESTION)
    untrained = imrag.load("run", index="index", overrides=["check=none", "checkpoint=untrained"]).ask(QUESTION)
    (tmp_path / "other").mkdir()
    for name in ("run", "index", "notes", "models"):
        shutil.move(tmp_path / name, tmp_path / "other")
    shutil.rmtree(tmp_path / "cache")
    models = ["questioner.model=other/models/t5", "answerer.model=other/models/t5", "check=none"]
    after = imrag.load("other/run", index="other/index", overrides=models).ask(QUESTION)
    assert after.monologue == before.monologue != untrained.monologue


@pytest.mark.parametrize("recipe", ["own_passages", "own_answers"])
def test_training_goes_on_from_a_run_on_a_spreadsheet_of_pairs(trained, succeeds, fails, tmp_path, recipe):
    examples = generate(train_size=30, world_seed=1).train
    (tmp_path / "docs").mkdir()
    for passage in {passage for example in examples for passage in example.paragraphs}:
        (tmp_path / "docs" / f"{passage.title}.txt").write_text(passage.text)
    succeeds("index", "docs", "out=index")
    with (tmp_path / "pairs.csv").open("w", newline="") as file:
        rows = [[e.question.text, e.labels.answer, *(p.sentences[-1] for p in e.labels.gold[:2])] for e in examples]
        width = 4 if recipe == "own_passages" else 2
        csv.writer(file).writerows(row[:width] for row in [["Question", "Answer", "Gold 1", "Gold 2"], *rows])
    arguments = ["train", f"experiment={recipe}", "data.train=pairs.csv", "index=index", "algorithm.steps=2"]
    if recipe == "own_answers":
        assert "run: pretrained" in succeeds(*arguments, "--cfg", "job").out
        assert "gold" in fails(*arguments[:1], "experiment=own_passages", *arguments[2:], "run=run")
    succeeds(*arguments, "run=run", "algorithm.min_reward_spread=0", "out=mine")
    assert lines(tmp_path / "mine/stages/ppo/log.jsonl")[-1]["step"] == 2
    metrics = load(tmp_path / "mine/metrics.json")
    assert metrics["n"] == round(0.2 * len(examples))
    assert (metrics["passage_em"] is None) == (recipe == "own_answers")
    shutil.rmtree(tmp_path / "run")
    succeeds("eval", "run=mine", "checkpoint=untrained", "out=again")
    assert load(tmp_path / "again/predictions.json") == load(tmp_path / "mine/stages/before_training/predictions.json")


def test_a_key_of_a_part_that_the_check_lacks_is_not_offered_as_its_own_correction(fails):
    shown = fails("ask", QUESTION, "check=provenance", "check.reader.model=any")
    assert "unknown key check.reader.model" in shown
    assert "did you mean check.reader.model" not in shown
