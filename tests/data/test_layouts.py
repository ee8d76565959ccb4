"""2WikiMultihopQA, MuSiQue and FlashRAG: reading them, and scoring by their own rules."""

import json

import pytest

from helpers import SHARED, lines, load, needs_shared, write
from imrag.data.questions import read_questions
from imrag.data.splits import fingerprint
from imrag.errors import DataError
from imrag.evaluation.official import question_scores
from imrag.index.questions import load as load_splits
from imrag.types import Step

TEXTS = [
    ("Rhine", "The Rhine is crossed by many bridges and ferries."),
    ("Rhine", "The Rhine rises in Switzerland."),
    ("Switzerland", "The seat of government of Switzerland is Bern."),
    ("Bern", "Bern lies on the Aare."),
]
MUSIQUE = {
    "id": "3hop1__1_2_3",
    "question": "Which river flows through the capital of the country of the Rhine bridges and ferries?",
    "paragraphs": [
        {"idx": n, "title": title, "paragraph_text": text, "is_supporting": n > 0}
        for n, (title, text) in enumerate(TEXTS)
    ],
    "answer": "Aare",
    "answer_aliases": ["Aar river"],
    "answerable": True,
}
TWO_WIKI = {
    "_id": "w",
    "type": "compositional",
    "question": "Where does the Rhine rise?",
    "context": [[title, [text]] for title, text in TEXTS[1:]],
    "supporting_facts": [["Rhine", 0], ["Switzerland", 0]],
    "evidences": [["Rhine", "source", "Switzerland"]],
    "answer": "Switzerland",
    "answer_id": "Q39",
}
RETRIEVAL = ["answerer=none", "reward=coverage"]


def example(tmp_path, row):
    return read_questions(write(tmp_path / "rows.json", [row]))[0]


def test_musique_takes_the_best_alias_and_has_no_yes_no_rule(tmp_path):
    labels = example(tmp_path, MUSIQUE).labels
    assert question_scores("the Aar River", [], labels)["em"] == 1
    assert question_scores("Aar", [], labels)["f1"] == pytest.approx(2 / 3)
    for row, f1 in [(MUSIQUE, 2 / 3), (TWO_WIKI, 0)]:
        assert question_scores("no", [], example(tmp_path, row | {"answer": "No Doubt"}).labels)["f1"] == pytest.approx(
            f1
        )


def test_in_musique_a_gold_title_does_not_make_a_passage_gold(succeeds, tmp_path):
    gold = write(tmp_path / "m.json", [MUSIQUE])
    succeeds("eval", "data=musique", f"data.eval={gold}", *RETRIEVAL, "agent=rag", "agent.top_k=1", "out=rag")
    (record,) = lines(tmp_path / "rag/monologues.jsonl")
    assert (record["evidence"], record["sp"], record["type"]) == (["Rhine"], [["Rhine", 0]], "3hop")
    assert record["rounds"][0]["rewards"]["coverage"] == 0
    assert [load(tmp_path / "rag/metrics.json")[key] for key in ("passage_recall", "sp_f1", "joint_f1")] == [0, 0, None]

    succeeds("eval", "data=musique", f"data.eval={gold}", *RETRIEVAL, "agent=oracle", "out=oracle")
    metrics = load(tmp_path / "oracle/metrics.json")
    assert (metrics["passage_em"], metrics["passages"], metrics["gold_coverage"]) == (1, 3, 1)
    assert json.loads(succeeds("score", "oracle/predictions.json", gold).out)["sp_f1"] == metrics["sp_f1"] > 0.7


def test_musique_without_labels_gives_the_same_predictions(succeeds, tmp_path):
    paragraphs = [{key: item[key] for key in ("idx", "title", "paragraph_text")} for item in MUSIQUE["paragraphs"]]
    bare = {"id": MUSIQUE["id"], "question": MUSIQUE["question"], "paragraphs": paragraphs}
    for name, row in [("labelled", MUSIQUE), ("bare", bare)]:
        data = ["data=musique", f"data.eval={write(tmp_path / f'{name}.json', [row])}"]
        succeeds("eval", *data, *RETRIEVAL, "agent=rag", f"out={name}")
    assert load(tmp_path / "bare/predictions.json") == load(tmp_path / "labelled/predictions.json")
    assert load(tmp_path / "bare/metrics.json")["labelled"] == 0


def test_their_configs_never_fall_back_on_hotpotqa(fails):
    assert "data.eval must be set" in fails("eval", "data=musique")
    assert "validation: No such file" in fails("eval", "data=2wiki", "data.eval=validation")


def test_musiques_unanswerable_twins_are_left_out(tmp_path, capsys):
    assert len(read_questions(write(tmp_path / "full.json", [MUSIQUE | {"answerable": False}, MUSIQUE]))) == 1
    assert "left out 1 unanswerable" in capsys.readouterr().err


def test_2wiki_takes_aliases_from_their_file_and_ignores_a_titles_case(succeeds, fails, tmp_path):
    gold = write(tmp_path / "gold.json", [TWO_WIKI])
    predictions = write(
        tmp_path / "p.json", {"answer": {"w": "Swiss"}, "sp": {"w": [["rhine", 0], ["SWITZERLAND", 0]]}}
    )
    aliases = write(tmp_path / "ids.json", {"Q_id": "Q39", "aliases": ["Helvetia"], "demonyms": ["Swiss"]})
    plain = json.loads(succeeds("score", predictions, gold).out)
    assert (plain["em"], plain["sp_em"], plain["joint_em"]) == (0, 1, None)
    assert json.loads(succeeds("score", predictions, gold, "--aliases", aliases).out)["em"] == 1
    data = load_splits(train=None, eval=str(gold), aliases=str(aliases))
    assert data.eval[0].labels.aliases == ("Helvetia", "Swiss")
    assert "gold.json, line 1, record 1: expected an object with 'Q_id'" in fails(
        "score", predictions, gold, "--aliases", gold
    )


def test_a_decomposition_names_its_passages_by_id_and_changes_no_hash(tmp_path):
    steps = [
        {"question": "Rhine >> source", "answer": "Switzerland", "paragraph_support_idx": 1},
        {"question": "When was #1 founded?", "answer": 1291, "paragraph_support_idx": None},
    ]
    plain, found = example(tmp_path, MUSIQUE), example(tmp_path, MUSIQUE | {"question_decomposition": steps})
    assert found.labels.steps == (
        Step("Rhine >> source", "Switzerland", found.paragraphs[1].id),
        Step("When was #1 founded?", "1291", None),
    )
    assert fingerprint([plain]) == fingerprint([found])
    assert example(tmp_path, TWO_WIKI).labels.triples == (("Rhine", "source", "Switzerland"),)


def test_several_training_files_take_turns_and_share_the_validation_slice(tmp_path):
    sizes = {"a": 40, "b": 5, "c": 30}
    for name, size in sizes.items():
        write(tmp_path / name, [{"question": f"{name}{n}", "answer": "x"} for n in range(size)])
    files, dev = [str(tmp_path / name) for name in sizes], str(write(tmp_path / "dev", [MUSIQUE]))
    data = load_splits(train=files, eval=dev, validation=9, train_limit=2)
    assert [e.question.text for e in data.train] == ["a0", "b0", "c0", "a1", "b1", "c1"]
    assert "".join(e.question.text[0] for e in data.validation) == "abcacacac"
    assert len({e.question.id for e in data.everything}) == 76
    assert data == load_splits(train=f"[{', '.join(files)}]", eval=dev, validation=9, train_limit=2)
    assert load_splits(train=files[:1], eval=dev) == load_splits(train=files[0], eval=dev)
    held = load_splits(train=files, eval=None, eval_share=0.2).eval
    assert sorted(e.question.text[0] for e in held) == list("aaaaaaaabcccccc")


def test_the_pool_holds_every_training_file(succeeds, tmp_path):
    write(tmp_path / "a.json", [MUSIQUE])
    write(tmp_path / "b.json", [TWO_WIKI | {"context": [["Basel", ["A port."]]]}])
    write(tmp_path / "dev.json", [{"question": "Which port is on the Aare?"}])
    succeeds("eval", "data.train=[a.json,b.json]", "data.eval=dev.json", *RETRIEVAL, "agent=rag", "out=run")
    assert {"Basel", "Bern"} <= set(lines(tmp_path / "run/monologues.jsonl")[0]["evidence"])


def test_flashrag_holds_each_data_set_under_metadata(tmp_path):
    def flashrag(metadata):
        return example(
            tmp_path, {"id": "dev_0", "question": "?", "golden_answers": ["Aare", 1815], "metadata": metadata}
        )

    context = {"title": ["Rhine", "Bern"], "content": [["One.", "Two."], ["Three."]]}
    wiki = flashrag({"type": "inference", "context": context, "supporting_facts": {"title": ["Bern"], "sent_id": [0]}})
    assert (wiki.type, wiki.labels.benchmark, wiki.labels.aliases) == ("inference", "2wiki", ("1815",))
    assert wiki.labels.gold == wiki.paragraphs[1:]
    musique = flashrag({"question_decomposition": [{"support_paragraph": p} for p in MUSIQUE["paragraphs"][1:]]})
    assert (musique.paragraphs, musique.labels.keys) == ((), ("Rhine", "Switzerland", "Bern"))
    assert question_scores("x", [("Rhine", 3), ("Switzerland", 0), ("Bern", 1)], musique.labels)["sp_em"] == 1
    assert question_scores("1815", [], flashrag({}).labels) == {"em": 1, "f1": 1, "prec": 1, "recall": 1}


def test_questions_without_passages_need_a_corpus_and_a_reward_that_does_without(tiny, succeeds, fails, tmp_path):
    rows = [{"id": f"dev_{n}", "question": f"Rhine {n}?", "golden_answers": ["Bern"]} for n in range(5)]
    write(tmp_path / "qa.json", rows)
    write(tmp_path / "wiki.json", [{"contents": f'"{title}"\n{text}'} for title, text in TEXTS])
    roles = [
        "questioner=notes",
        "answerer=plain",
        *(f"{role}.model={tiny['t5']}" for role in ("questioner", "answerer")),
    ]
    command = ["train", "data.train=qa.json", "data.eval=qa.json", *roles, "stages.warmup.enabled=false"]
    assert "set index=DIR" in fails(*command, "reward=coverage")
    command += ["corpus=fullwiki", "corpus.path=wiki.json", "algorithm.steps=1", "algorithm.questions_per_step=2"]
    assert "names no gold passage" in fails(*command, "reward=coverage")
    succeeds(*command, "reward=answer_probability", "out=run")
    metrics = load(tmp_path / "run/metrics.json")
    assert (metrics["passage_em"], metrics["gold_coverage"], metrics["labelled"]) == (None, None, 5)
    assert "passage_em" not in lines(tmp_path / "run/stages/ppo/log.jsonl")[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"paragraphs": ["text"]}, "'paragraphs' must be a list of objects"),
        ({"paragraphs": [{"title": "T"}]}, "'paragraph_text' is missing"),
        ({"paragraphs": MUSIQUE["paragraphs"][::-1]}, "'paragraphs' must be in the order of their 'idx'"),
        ({"answer_aliases": [["x"]]}, "'answer_aliases' must be text"),
        ({"answerable": "maybe"}, "'answerable' must be true or false"),
    ],
)
def test_a_bad_row_is_named(tmp_path, change, message):
    with pytest.raises(DataError, match=f"rows.json, line 1, record 1: {message}"):
        example(tmp_path, MUSIQUE | change)


@needs_shared
def test_real_files_load():
    for name, count in [("2wiki.json", 400), ("musique.jsonl", 300)]:
        examples = read_questions(SHARED / "transfer" / name)
        assert len(examples) == count
        assert all(e.labels.benchmark == name.partition(".")[0] and 2 <= len(e.labels.keys) <= 4 for e in examples)
    assert all(len(e.labels.titles) == 2 for e in read_questions(SHARED / "layouts/flashrag_hotpotqa.jsonl"))
    assert all(e.labels.answer and not e.labels.keys for e in read_questions(SHARED / "layouts/flashrag_nq.jsonl"))
