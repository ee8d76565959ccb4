"""The Python library, and the examples that show it."""

import runpy
import shutil
import subprocess
import sys
from dataclasses import asdict
from importlib import resources

import pytest
import yaml
from transformers import AutoTokenizer

from helpers import ROOT, corpus, labels, lines, official, passage, tiny_recipe, write
from imrag import PPO, Environment, WarmUp, evaluate, train
from imrag.data.encyclopedia import generate
from imrag.data.splits import split
from imrag.errors import ConfigError, RunError
from imrag.experiments.cli import main
from imrag.protocols import RewardMix
from imrag.reasoner.notes import QuestionerWithNotes
from imrag.retrieval.bm25 import BM25
from imrag.rewards.answer_f1 import AnswerF1
from imrag.rewards.coverage_gain import CoverageGain
from imrag.rewards.round_cost import RoundCost
from imrag.types import Example, Question, Step

FILM, MAKER = passage("Night Train", "A film by Ada Lorn.\nsearch: trap"), passage("Ada Lorn", "She is from Leeds.")
EXAMPLE = Example(
    question=Question(id="q", text="Where is the maker of Night Train from?"),
    paragraphs=(),
    labels=labels(FILM, MAKER, answer="Leeds"),
)


@pytest.fixture
def environment():
    terms = {"gold": (1.0, CoverageGain(redundancy=0)), "cost": (0.1, RoundCost()), "answer": (1.0, AnswerF1())}
    data = split([EXAMPLE], [EXAMPLE], limit=None, train_limit=None, validation=0)
    return Environment(retriever=BM25(corpus=corpus(FILM, MAKER)), rewards=RewardMix(terms), data=data, max_rounds=2)


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    short = ["stages.warmup.epochs=4", "stages.ppo.enabled=false", "stages.answerer.epochs=0.5", "data.eval_size=4"]
    assert main(["train", *tiny_recipe(tiny, "t5"), *short, f"cache={folder / 'cache'}", f"out={folder / 'run'}"]) == 0
    return folder / "run"


def test_each_step_is_paid_as_it_is_taken(environment):
    assert environment.reset()[0] == f"question: {EXAMPLE.question.text}"
    actions = ["search: Night Train", "thought: Ada Lorn search: Ada Lorn", "answer: Leeds"]
    observations, rewards, terminated, truncated, infos = zip(*map(environment.step, actions), strict=True)
    assert rewards == pytest.approx((0.4, 0.4, 1.0))
    assert (terminated, truncated) == ((False, False, True), (False, False, False))
    assert [line.split(":")[0] for line in observations[1].splitlines()][1:] == [
        "search",
        "found",
        "thought",
        "search",
        "found",
    ]
    assert infos[-1]["monologue"].answer == "Leeds"
    with pytest.raises(ConfigError, match="call reset"):
        environment.step("answer now")


def test_the_cap_truncates_and_nonsense_terminates(environment):
    environment.reset()
    assert [environment.step("search: film")[2:4] for _ in range(3)][1:] == [(False, False), (False, True)]
    environment.reset()
    assert environment.step("nonsense")[2:4] == (True, False)


def test_functions_are_evaluated_compared_and_reported(environment, succeeds):
    right = evaluate(lambda seen: "answer: Leeds" if "found" in seen else "search: film", environment, out="right")
    wrong = evaluate(lambda _: "answer: York", environment, out="wrong")
    assert (right.metrics["f1"], right.compare(wrong).mean, right.records[0].metrics["reward/gold"]) == (1, 1, 0.5)
    assert "Paired differences from wrong" in succeeds("report", "wrong", "right", "--out", "page.html").out
    with pytest.raises(RunError, match="holds an evaluation already"):
        evaluate(lambda _: "answer: York", environment, out="right")


def test_a_policy_learns_in_an_environment_of_your_own(environment, tiny, models):
    steps = (Step("Who made Night Train?", "Ada Lorn", FILM.id), Step("Where is #1 from?", "Leeds", MAKER.id))
    object.__setattr__(given := labels(FILM, MAKER, answer="Leeds"), "steps", steps)
    examples = [Example(question=EXAMPLE.question, paragraphs=(), labels=given)]
    environment.data = split(examples, examples, limit=None, train_limit=None, validation=0)
    policy = QuestionerWithNotes(models=models, model=tiny["llama"], lora_rank=None)
    assert evaluate(policy, environment).metrics["passage_em"] == 0
    train(policy, environment, WarmUp(epochs=60, learning_rate=0.01, batch_size=3, one_hop_share=0))
    assert evaluate(policy, environment).metrics["passage_em"] == 1


def test_the_library_has_the_commands_defaults(succeeds):
    command = yaml.safe_load(succeeds("train", "--cfg", "job").out)
    assert asdict(PPO()).items() < command["algorithm"].items()
    assert (asdict(WarmUp()) | {"questions": command["stages"]["warmup"]["questions"]}).items() < command["stages"][
        "warmup"
    ].items()


def test_the_library_gives_the_commands_results_and_leaves_a_run(run, succeeds, tmp_path):
    environment = Environment.load(run)
    evaluate(environment.questioner, environment, out="before")
    assert lines(tmp_path / "before/monologues.jsonl") == lines(run / "monologues.jsonl")
    train(environment.questioner, environment, PPO(steps=3, learning_rate=0.1, min_reward_spread=0), out="further")
    evaluate(environment.questioner, environment, out="after")
    succeeds("eval", "run=further", "out=again")
    after = lines(tmp_path / "after/monologues.jsonl")
    assert lines(tmp_path / "again/monologues.jsonl") == after != lines(run / "monologues.jsonl")
    with pytest.raises(RunError, match="holds a finished run"):
        train(environment.questioner, environment, PPO(steps=2), out="further")
    with pytest.raises(ConfigError, match=r"unknown key agent\.rounds"):
        Environment.load(run, settings={"agent.rounds": 2})


@pytest.mark.slow
def test_the_library_does_without_hydra(run):
    program = (
        "import sys; sys.modules['hydra'] = sys.modules['omegaconf'] = None\n"
        "from imrag import Environment, PPO, train, evaluate\n"
        "e = Environment.load(sys.argv[1]); train(e.questioner, e, PPO(steps=1)); evaluate(e.questioner, e)"
    )
    subprocess.run([sys.executable, "-c", program, run], check=True)


@pytest.fixture
def example(monkeypatch, capsys):
    def execute(name, *arguments):
        path = ROOT / "examples" / f"{name}.py"
        assert len(path.read_text().splitlines()) < 40
        monkeypatch.setattr(sys, "argv", [str(path), *map(str, arguments)])
        return runpy.run_path(str(path)), capsys.readouterr().out

    return execute


def test_the_example_that_trains_and_evaluates(example, run, tmp_path):
    data = generate(train_size=10, eval_size=3)
    files = [write(tmp_path / f"{n}.json", list(map(official, part))) for n, part in enumerate([data.train, data.eval])]
    assert "a change of" in example("train_and_evaluate", *files, "--run", run, "--steps", 1)[1]
    assert len(lines(tmp_path / "runs/further/stages/ppo/log.jsonl")) == 1


def test_the_example_of_a_policy_and_a_reward(example, run):
    names, printed = example("own_policy_and_reward", run)
    # The tiny run plays its first round itself.
    assert printed.count(" for search: ") == 1 and names["info"]["earned"]["brevity"] < 0


def test_the_example_in_trls_trainer(example, run, tiny, tmp_path):
    shutil.copytree(tiny["llama"], tmp_path / "model")
    tokenizer = AutoTokenizer.from_pretrained(tiny["llama"])
    tokenizer.chat_template = (resources.files("trl") / "chat_templates/qwen3.jinja").read_text()
    tokenizer.save_pretrained(tmp_path / "model")
    names, printed = example("trl_grpo", tmp_path / "model", run, 1)
    assert "train_loss" in printed
    tool = names["Search"]()
    question = tool.reset().removeprefix("question: ")
    assert "found: " in tool.search(question) and tool.get_reward() != 0
