"""Evaluations written by the product's own code from scripted monologues, for the tests of reports."""

from dataclasses import replace

from helpers import labels, monologue, passage
from imrag.evaluation.lines import to_line
from imrag.evaluation.records import to_record
from imrag.evaluation.results import write_results
from imrag.protocols import RewardMix
from imrag.rewards.coverage_gain import CoverageGain
from imrag.runtime.files import write_json, write_jsonl
from imrag.runtime.runs import Run
from imrag.types import Example, Hit, Question, StopReason

# Which passages each round keeps (0 and 1 are gold), and whether the answer is right.
STORIES = {
    "right": ([0, 1], True),
    "right, evidence incomplete": ([0, 2], True),
    "evidence complete, answer wrong": ([1, 0], False),
    "stopped early": ([0], False),
    "second hop missed": ([0, 2], False),
    "first hop missed": ([2, 0], False),
}
RIGHT, WRONG = "right", "second hop missed"


def records(stories, *, text="Some text.", start=0):
    monologues, examples = [], []
    for number, story in enumerate(stories, start):
        kept, right = STORIES[story]
        passages = [
            passage(f"Title {number}.{place} {text[:60]}", f"{text} word{number}x{place}") for place in range(10)
        ]
        question = Question(id=f"id{number}", text=f"Question {number}? {text[:60]}")
        played = monologue(*([passages[place]] for place in kept), query=f"query {text[:60]}")
        retrieved = [(place, found) for place, found in enumerate(passages) if place > 1 or place in kept]
        hits = tuple(Hit(passage=found, score=-place) for place, found in retrieved)
        rounds = [replace(round_, candidates=hits) for round_ in played.rounds]
        answer = "yes" if right else text[:60]
        monologues.append(
            replace(played, question=question, rounds=rounds, answer=answer, stop=StopReason.ANSWERED, citations=[])
        )
        gold = labels(*passages[:2], answer="yes")
        examples.append(
            Example(question=question, paragraphs=(), labels=gold, type=["bridge", "comparison"][number % 2])
        )
    rewards = RewardMix({"coverage": (1.0, CoverageGain(redundancy=0))})
    return [to_record(*pair, rewards) for pair in zip(monologues, examples, strict=True)]


def evaluation(folder, stories, *, family=None, curve=(), text="Some text.", start=0, **setting):
    run = Run(folder)
    run.create("train", {"stages": {}}, [])
    lines = map(to_line, records(stories, text=text, start=start))
    write_results(folder, lines, {"setting": {"corpus_hash": "pool"} | setting})
    write_json(run.stage("eval") / "stage.json", {"key": folder.name, "family": family})
    if curve:
        write_jsonl(run.stage("ppo") / "log.jsonl", [{"step": n, "passage_em": y} for n, y in enumerate(curve)])
    return folder
