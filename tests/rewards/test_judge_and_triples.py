"""The judge's reward, which needs no labels, and the triple reward."""

from dataclasses import replace

import pytest

from helpers import labels, lines, official, passage, tiny_recipe, write
from imrag.data.encyclopedia import generate
from imrag.errors import ServerError
from imrag.rewards.judge import Judge
from imrag.rewards.triples import Triples
from imrag.types import Monologue, Question, Round
from writers import writing

OPERA, CITY = passage("Mirela", "Anton Reiss composed it."), passage("Graz", "It is on the Mur.")
EDGES = (("Mirela (opera)", "composer", "Anton Reiss"), ("Anton Reiss", "place of birth", "Graz"))


def played(*rounds):
    """Each round is a query, a note and the passages that were kept."""
    rounds = [Round(query=query, candidates=(), kept=tuple(kept), note=note) for query, note, *kept in rounds]
    return Monologue(question=Question(id="q", text="Where was the composer of Mirela born?"), rounds=rounds)


def verdict(prompt):
    if "Search:" in prompt:
        return "no" if "Search: Is" in prompt else "**Yes**"
    return "Not sure." if "Why" in prompt else "No." if "Passage: Graz" in prompt else "yes"


def test_the_judge_pays_a_helpful_round_and_charges_for_a_harmful_one(models, capsys):
    rounds = [
        ("Who?", "Reiss", OPERA),
        ("Where?", "Mur", CITY),
        ("Is it?", "yes", OPERA),
        ("When?", ""),
        ("Why?", "", CITY),
    ]
    turned_down = [("Who?", "not found", CITY), ("Who?", "not found", OPERA)]
    monologues = [played(*rounds), played(), played(*turned_down), played(rounds[0], rounds[0])]
    with writing(models, verdict) as (writer, prompts):
        mixed, idle, undone, repeated = Judge(writer=writer)(monologues, [None] * 4)
    assert (mixed.rounds, mixed.final, idle.rounds) == ((1, -1, 0, 0, 0), 0, ())
    assert (undone.rounds, undone.final, repeated.rounds) == ((-1, 2), -1, (1, 0))
    assert any("born? Who? Reiss. Where? Mur.\nSearch: Is it?" in prompt for prompt in prompts)
    assert "neither yes nor no" in capsys.readouterr().err


def test_a_failing_judge_is_a_failure_and_not_a_verdict(models):
    with writing(models, lambda _: None) as (writer, _), pytest.raises(ServerError):
        Judge(writer=writer)([played(("Who?", "", OPERA))], [None])


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        ([("Who composed Mirela?", "Anton Reiss."), ("Where was Anton Reiss born?", "Graz")], [0, 0.5, 0.5]),
        ([("Who composed Mirela?", "Anton Reiss"), ("Who wrote Mirela?", "Anton Reiss")], [0, 0.5, 0]),
        ([("Who composed Carmen?", "Anton Reiss"), ("Who composed Mirela?", "Anton Weber")], [0, 0, 0]),
        ([("Where was Anton Reiss born?", "Linz Graz Vienna Wels"), ("Who composed Mirela?", "not found")], [0, 0, 0]),
        ([], [0]),
    ],
    ids=["walked", "used edge", "wrong end", "stuffed note", "no search"],
)
def test_an_unused_edge_pays_the_action_that_notes_its_object(rounds, expected):
    (paid,) = Triples()([played(*rounds)], [replace(labels(), triples=EDGES)])
    assert [*paid.rounds, paid.final] == expected


def test_only_a_reward_without_labels_trains_on_bare_questions(tiny, succeeds, fails, tmp_path):
    rows = [official(example) for example in generate(train_size=8).train]
    write(tmp_path / "labelled.json", rows)
    write(tmp_path / "bare.json", [{key: row[key] for key in ("question", "context")} for row in rows])
    recipe = ["train", "answerer=none", "agent.max_rounds=2"]
    recipe += [o for o in tiny_recipe(tiny, "t5") if o.startswith(("questioner.", "precision"))]
    recipe += ["algorithm.steps=1", "algorithm.questions_per_step=2", "stages.eval.enabled=false"]
    start = ["data=encyclopedia", "data.train_size=8", "stages.warmup.epochs=0.1", "stages.ppo.enabled=false"]
    succeeds(*recipe, *start, "reward=none", "out=start")
    recipe += ["experiment=own_answers", "reward=judge", "stages.before_training.enabled=false"]
    recipe += ["run=start"]
    succeeds(*recipe, "data.train=bare.json", f"reward.judge.writer.model={tiny['t5']}", "out=run")
    assert {"reward/judge", "validation/reward/judge"} <= lines(tmp_path / "run/stages/ppo/log.jsonl")[-1].keys()
    assert "has no labels" in fails(*recipe, "data.train=bare.json", "reward=coverage")
    triples = [*recipe, "data.train=labelled.json", "reward=triples"]
    assert "needs triples" in fails(*triples)
