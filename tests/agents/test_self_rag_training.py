"""The rules that label the critic's cases, and Self-RAG's stages."""

from collections import Counter

import pytest

from helpers import corpus, lines, load, official, passage, write
from imrag.agents.self_rag import tokens as t
from imrag.agents.self_rag.annotation import Annotator, Draft
from imrag.agents.self_rag.critic import Case, Critic, Teacher
from imrag.agents.self_rag.labelled_outputs import LabelAnnotator
from imrag.agents.self_rag.outlines import outlines
from imrag.agents.self_rag.rules import labelled_cases
from imrag.agents.self_rag.transcript import Turn
from imrag.data.encyclopedia import generate
from imrag.experiments.cli import main
from imrag.retrieval.bm25 import BM25
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Example, Labels, Question

pytestmark = pytest.mark.slow

FILM = passage("Night Train", "Night Train is a film of 1959.", " It was directed by Ann Lee.")
PERSON = passage("Ann Lee", "Ann Lee is a director.", " She was born in Lodz.")
OTHER = passage("Day Train", "Day Train is a film, whose director was born in Lodz.")
SEARCH = BM25(corpus=corpus(FILM, PERSON, OTHER))


def outline(question, answer, id_="q"):
    facts = (("Ann Lee", 1), ("Night Train", 0), ("Night Train", 1))
    labels = Labels(answer=answer, supporting_facts=facts, gold=(PERSON, FILM))
    example = Example(question=Question(id=id_, text=question), paragraphs=(), labels=labels)
    return outlines([example], SEARCH, depth=5, seed=0)[0]


def plan(made):
    return [(turn.decision, turn.passage, turn.text) for turn in made.output]


def test_an_output_follows_the_search_from_the_bridge_to_the_answer():
    assert plan(outline("Where was the maker of Night Train born?", "Lodz")) == [
        (t.RETRIEVAL, FILM, "It was directed by Ann Lee."),
        (t.RETRIEVAL, PERSON, "Lodz"),
    ]
    assert plan(outline("When did Night Train come out?", "1959")) == [
        (t.RETRIEVAL, FILM, "Night Train is a film of 1959."),
        (t.CONTINUE, FILM, "1959"),
    ]


def test_a_choice_that_the_question_offers_needs_no_retrieval():
    plans = [plan(outline("Is Night Train Polish?", "no", id_=str(number))) for number in range(12)]
    assert {one[-1] for one in plans} == {(t.NO_RETRIEVAL, None, "no")}
    assert {len(one) for one in plans} == {1, 3}


def test_the_rules_label_gold_as_relevant_and_a_passage_with_the_words_alone_as_partial_support():
    made = outline("Where was the maker of Night Train born?", "Lodz")
    cases = {pair for seed in range(20) for pair in labelled_cases([made], SEARCH, depth=5, seed=seed)}

    def labelled(group):
        return {(case.sentence, case.passage, token) for case, token in cases if case.group is group}

    assert labelled(t.ISREL) == {("", FILM, t.RELEVANT), ("", PERSON, t.RELEVANT), ("", OTHER, t.IRRELEVANT)}
    bridge = "It was directed by Ann Lee."
    assert labelled(t.ISSUP) == {
        *[(bridge, FILM, t.FULLY), (bridge, PERSON, t.PARTIALLY), (bridge, OTHER, t.UNSUPPORTED)],
        *[("Lodz", PERSON, t.FULLY), ("Lodz", FILM, t.PARTIALLY), ("Lodz", OTHER, t.PARTIALLY)],
    }
    assert labelled(t.ISUSE) == {("Lodz", None, "[Utility:5]"), ("Day Train", None, "[Utility:2]")}


def taught(critic, lessons, folder, target):
    pairs = [(critic.prompt(case), target(case, token)) for case, token in lessons]
    schedule = Schedule(epochs=250, learning_rate=0.005, batch_size=len(pairs), save_every=1000)
    fine_tune(critic.model, pairs, Training("test", schedule, 0, folder / "curves", folder / "work"))
    assert critic.judge([case for case, _ in lessons]) == [token for _, token in lessons]
    return critic


def test_annotation_takes_the_best_ranked_passage_that_the_critic_finds_relevant_and_supporting(tiny, models, tmp_path):
    ranked = [passage("violin", "apple " * 3), passage("piano", "apple " * 2), passage("cello", "apple")]
    draft = Draft(question=Question(id="q", text="apple"), sentences=["red"])
    verdicts = zip(ranked, (t.RELEVANT, t.IRRELEVANT, t.RELEVANT), (t.UNSUPPORTED, t.FULLY, t.FULLY), strict=True)
    lessons = [(draft.case(t.RETRIEVE), t.RETRIEVAL), (draft.case(t.ISUSE), "[Utility:4]")]
    for source, relevance, support in verdicts:
        lessons += [(draft.case(t.ISREL, source), relevance), (draft.case(t.ISSUP, source), support)]
    model = models.extended_language_model(tiny["llama"], None, t.VOCABULARY)
    critic = Critic(model=model, max_prompt_tokens=200, batch_size=3)
    taught(critic, lessons, tmp_path, lambda _, token: critic.token_ids([token]))
    annotator = Annotator(critic=critic, retriever=BM25(corpus=corpus(*ranked)), depth=3, variant_depth=1, seed=0)
    best, variant = annotator.annotate([draft])
    assert [(turn.passage, turn.relevance, turn.support) for turn in (*best.turns, *variant.turns)] == [
        (ranked[2], t.RELEVANT, t.FULLY),
        (ranked[0], t.RELEVANT, t.UNSUPPORTED),
    ]
    assert (best.utility, best.variant, variant.variant) == ("[Utility:4]", False, True)


def test_a_teachers_words_become_tokens(tiny, models, tmp_path):
    teacher = Teacher(model=models.language_model(tiny["llama"], "teacher", None), max_prompt_tokens=200, batch_size=2)
    lessons = [
        (Case(group=t.ISREL, question="apple", passage=FILM), t.IRRELEVANT),
        (Case(group=t.ISSUP, question="sky", sentence="blue", passage=OTHER), t.PARTIALLY),
        (Case(group=t.ISUSE, question="sky", sentence="red"), "[Utility:2]"),
    ]
    taught(teacher, lessons, tmp_path, lambda _, token: teacher.model.tokenizer.encode(t.VOCABULARY[token]))


def marked(number):
    """A world that a tiny model can learn: a question's gold passages are its red one and its blue one."""
    context = [
        [f"{title} {number}", [text + " apple" * 6 * (title == "sky")]]
        for title, text in [("sky", "apple"), ("red", "film"), ("blue", "town")]
    ]
    facts = [[title, 0] for title, _ in context[1:]]
    return {
        "_id": str(number),
        "question": f"apple {number}",
        "answer": "town",
        "context": context,
        "supporting_facts": facts,
    }


def recipe(tiny, family, folder):
    train = write(folder / "train.json", [marked(number) for number in range(100, 160)])
    dev = write(folder / "dev.json", [marked(number) for number in range(160, 172)])
    model = [f"answerer.model={tiny[family]}", "answerer.max_new_tokens=6"]
    return ["train", "experiment=self_rag_cpu", f"data.train={train}", f"data.eval={dev}", *model]


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("self_rag")
    longer = [
        f"stages.{stage}.{key}" for stage in ("critic", "generator") for key in ("epochs=8", "learning_rate=0.01")
    ]
    arguments = [*recipe(tiny, "llama", folder), *longer, f"cache={folder / 'cache'}"]
    assert main([*arguments, f"out={folder / 'run'}"]) == 0
    return folder / "run", arguments


def test_the_stages_teach_the_critic_and_then_the_generator(trained):
    run, _ = trained
    tested, metrics = load(run / "stages/critic_test/stage.json")["groups"], load(run / "metrics.json")
    assert tested["isrel"]["auc"][0] > 0.9
    assert tested["issup"]["accuracy"] > tested["issup"]["majority"]
    annotated = Counter(row["variant"] for row in lines(run / "stages/annotation/annotations.jsonl"))
    assert annotated == {False: 48, True: 96}
    assert metrics["em"] > 0.9
    for record in lines(run / "monologues.jsonl"):
        # The Retriever ranks the wrong passage first, so only the generator's reflections can have chosen.
        assert record["rounds"][0]["candidates"][0]["title"].startswith("sky")
        assert record["evidence"][0] in record["gold"]["titles"]
        assert [s["passage_id"] for s in record["segments"] if s["decision"] == "retrieve"] == record["evidence_ids"]


def test_weights_and_thresholds_change_without_retraining(trained, succeeds, tmp_path):
    run, arguments = trained
    printed = succeeds(*arguments, "agent.support_weight=0", "out=other")
    assert all(f"{stage}: reused" in printed.err for stage in ("critic", "annotation", "generator"))
    assert all(text in printed.out for text in ("majority class", "Segment 1 writes"))
    untrained = succeeds("eval", f"run={run}", "checkpoint=untrained", "data.limit=1", "out=untrained")
    assert ["has not learned" in one.err for one in (printed, untrained)] == [False, True]
    succeeds("eval", f"run={run}", "agent.threshold=0.2,1.0", "out=sweep", "--multirun")
    same, never = sorted(path for path in (tmp_path / "sweep").iterdir() if path.is_dir())
    assert load(same / "predictions.json") == load(run / "predictions.json")
    often, seldom = (load(folder / "metrics.json") for folder in (same, never))
    assert often["retrieval_rate"] >= 0.5
    assert (seldom["retrieval_rate"], seldom["stops"]) == (0, {"no_search": 12})


def test_a_new_critic_makes_new_annotations_and_a_teacher_may_label_its_cases(trained, tiny, succeeds, tmp_path):
    brief = ["stages.critic.epochs=0.1", "stages.generator.epochs=0.1", "data.limit=1"]
    printed = succeeds(*trained[1], *brief, f"stages.critic.teacher={tiny['t5']}", "out=run").err
    assert all(f"{stage}: finished" in printed for stage in ("critic", "annotation", "generator"))
    by_rules, by_teacher = (load(run / "stages/critic/stage.json") for run in (trained[0], tmp_path / "run"))
    assert by_rules["examples"] == by_teacher["examples"] and by_rules["labels"] != by_teacher["labels"]


def test_an_encoder_decoder_with_an_adapter_trains_and_needs_no_labels_to_answer(tiny, succeeds, tmp_path):
    data = generate(train_size=10, eval_size=3)
    write(tmp_path / "train.json", list(map(official, data.train)))
    write(tmp_path / "dev.json", list(map(official, data.eval)))
    bare = [{key: row[key] for key in ("_id", "question", "context")} for row in map(official, data.eval)]
    write(tmp_path / "bare.json", bare)
    model = [f"answerer.model={tiny['t5']}", "answerer.lora_rank=4", "answerer.max_new_tokens=4"]
    for name in ("dev", "bare"):
        files = ["data.train=train.json", f"data.eval={name}.json"]
        succeeds("train", "agent=self_rag", "reward=none", *model, *files, f"out={name}")
    assert load(tmp_path / "bare/predictions.json") == load(tmp_path / "dev/predictions.json")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["stages.critic.enabled=false"], "needs the critic"),
        (["stages.annotation.enabled=false"], "needs annotations"),
        (["stages.critic.lora_rank=4"], "from_critic needs"),
        (["answerer=flan_t5_small"], "answerer=self_rag"),
        (["agent.threshold=2"], "agent.threshold=2"),
        (["+stages.critic.cases.isgood=5"], "stages.critic.cases"),
    ],
)
def test_a_bad_recipe_fails_before_any_stage(tiny, fails, tmp_path, overrides, message):
    assert message in fails(*recipe(tiny, "t5", tmp_path), *overrides)


def annotated(question, answer):
    whole, *variants = LabelAnnotator(retriever=SEARCH, depth=5, negatives=2, seed=0).annotate(
        outline(question, answer)
    )
    assert all(v.variant and (v.utility is None) == (not v.turns[-1].text) for v in variants)
    ends = {tuple(turn.passage for turn in v.turns): v.turns[-1] for v in variants}
    return whole, {passages: (turn.relevance, turn.text, turn.support) for passages, turn in ends.items()}


def test_the_labels_teach_both_orders_and_hard_negatives_at_each_hop():
    whole, variants = annotated("Where was Night Train's director born?", "Lodz")
    assert whole.turns == tuple(
        Turn(decision=t.RETRIEVAL, passage=source, relevance=t.RELEVANT, text=text, support=t.FULLY)
        for source, text in [(FILM, "It was directed by Ann Lee."), (PERSON, "Lodz")]
    )
    assert variants == {
        (FILM,): (t.RELEVANT, "", None),
        (PERSON,): (t.RELEVANT, "", None),
        (OTHER,): (t.IRRELEVANT, "", None),
        (PERSON, FILM): (t.RELEVANT, "Lodz", t.FULLY),
        (FILM, OTHER): (t.IRRELEVANT, "Lodz", t.PARTIALLY),
        (PERSON, OTHER): (t.IRRELEVANT, "Lodz", t.PARTIALLY),
    }


def test_a_comparison_reads_both_passages_and_an_absent_answer_is_not_taught():
    whole, variants = annotated("Is Night Train Polish?", "no")
    assert ([turn.passage for turn in whole.turns], whole.turns[-1].text) == ([FILM, PERSON], "no")
    assert variants[FILM, OTHER] == (t.IRRELEVANT, "no", t.UNSUPPORTED)
    assert annotated("Who made Night Train?", "a director")[1][FILM, OTHER] == (t.IRRELEVANT, "", None)


def test_the_recipe_needs_no_critic_and_learns_to_pass_over_the_best_hit(tiny, succeeds, tmp_path):
    arguments = [a.replace("self_rag_cpu", "self_rag_multihop") for a in recipe(tiny, "llama", tmp_path)]
    brief = ["data.train_limit=16", "data.limit=4", "stages.generator.epochs=10", "stages.generator.learning_rate=0.01"]
    assert "critic" not in succeeds(*arguments, *brief, "out=run").err
    assert load(tmp_path / "run/metrics.json")["em"] == 1
    for record in lines(tmp_path / "run/monologues.jsonl"):
        assert record["rounds"][0]["candidates"][0]["title"].startswith("sky")
        assert [title.startswith("sky") for title in record["evidence"]] == [False, False]
