"""Other toolkits' layouts, and the rule that nothing becomes the gold answer, or goes without one, in silence."""

import json

import pandas
import pytest

from helpers import load, write
from imrag.data import passage_files
from imrag.data.questions import read_questions
from imrag.errors import DataError
from imrag.index.questions import load as load_splits

TEXT = "The ferry to Holm leaves from Sund."
FRAME = pandas.DataFrame({"question": ["From where?", "When?"], "answer": ["Sund", "noon"]})
RAG = ["eval", "agent=rag", "answerer=none", "reward=none"]


def saved(tmp_path, content):
    (tmp_path / "file").write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return tmp_path / "file"


def answers(path, **columns):
    return [e.labels and [e.labels.answer, *e.labels.aliases] for e in read_questions(path, columns=columns)]


def passages(path):
    return [str(passage_files.to_passage(record)[0]) for record in passage_files.read(path)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"question": "?", "answer": false}', ["no", "false"]),
        ("question,answer\n?,TRUE\n", ["TRUE", "yes"]),
        ('{"question": "?", "answer": [2.50, 7]}', ["2.50", "7"]),
        ('{"question": "?", "answer": 4.0}', ["4", "4.0"]),
        ({"question": "?", "answer": "['Sund', 1901]"}, ["Sund", "1901"]),
        ({"question": "?", "answer": "('Sund', 'Holm')"}, ["Sund", "Holm"]),
        ({"question": "?", "answers": "[1901, 2.10]"}, ["1901", "2.10"]),
        ({"question": "?", "answer": "[0, 1]"}, ["[0, 1]"]),
        ({"question": "?", "answer": '{"port": 80}'}, ['{"port": 80}']),
        ({"question": "?", "answers": "{'text': array(['Sund'], dtype=object), 'answer_start': [3]}"}, ["Sund"]),
        ("Question;Answer 1;Answer 2;Answer 3\n?;Sund;Sundby\n", ["Sund", "Sundby"]),
        ("answer 2,answer 1,question\nSundby,Sund,?\n", ["Sund", "Sundby"]),
        ({"note": "saved in May", "question": {"0": "?"}, "answer": {"0": "Sund"}}, ["Sund"]),
        ("Question(s),Correct answer(s)\n?,Sund\n", ["Sund"]),
        ("question,contexts,answer,ground_truths\n?,['x'],Holm,['Sund']\n", ["Sund"]),
        ({"user_input": "?", "response": "Holm", "reference": "Sund"}, ["Sund"]),
        ({"question": ["?"], "answer": ["Holm"], "contexts": [[TEXT]], "ground_truth": ["Sund"]}, ["Sund"]),
        ("question,A,B,Correct\n?,Holm,Sund,b\n", ["Sund"]),
        ("question,option a,option b,answer\n?,Sund,Holm,A\n", ["Sund"]),
        ("question,answer 1,answer 2,correct answer\n?,Holm,Sund,2\n", ["Sund"]),
        ("question,A,B,answer\n?,2,1,1\n", ["1"]),
        ("Q,A\n?,Sund\n", ["Sund"]),
        ({"question": "?", "answers_objects": [{"spans": [], "number": "12", "date": {}}]}, ["12"]),
        ({"question": "?", "answers_objects": [{"spans": [], "date": {"month": "May", "year": "1901"}}]}, ["May 1901"]),
    ],
)
def test_the_gold_answer_is_found(tmp_path, content, expected):
    assert answers(saved(tmp_path, content)) == [expected]


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_every_orientation_of_pandas_reads_alike(tmp_path, orient):
    assert answers(saved(tmp_path, FRAME.to_json(orient=orient))) == [["Sund"], ["noon"]]
    renamed = FRAME.set_axis(["Frage", "Antwort"], axis=1).to_json(orient=orient)
    assert answers(saved(tmp_path, renamed), question="Frage", answer="Antwort") == [["Sund"], ["noon"]]
    corpus = FRAME.set_axis(["title", "text"], axis=1).to_json(orient=orient)
    assert passages(saved(tmp_path, corpus)) == ["From where?: Sund", "When?: noon"]


@pytest.mark.parametrize(("key", "text"), [("paragraphs", "text"), ("contexts", "paragraph_text")])
def test_hipporag_and_ircot_mark_gold_paragraphs_and_number_no_sentence(tmp_path, key, text):
    listed = [{"idx": 9 - n, "title": "Holm", text: f"Part {n}.", "is_supporting": n > 0} for n in range(3)]
    path = saved(tmp_path, [{"question_id": "x", "question_text": "?", "answer": ["Sund"], key: listed}])
    (example,) = read_questions(path)
    assert example.labels.keys == tuple(p.id for p in example.paragraphs[1:])
    assert not example.labels.numbered
    assert passages(path) == [f"Holm: Part {n}." for n in range(3)]


def test_squad_gives_its_answerable_questions_even_from_a_file_longer_than_a_record(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("imrag.formats.json_rows.RECORD_CHARACTERS", 50)
    qas = [
        {"id": "a", "question": "?", "answers": [{"text": "Sund"}, {"text": "from Sund"}]},
        {"id": "b", "question": "?", "answers": [], "is_impossible": True},
    ]
    path = saved(
        tmp_path, {"version": "v2", "data": [{"title": "Ferry", "paragraphs": [{"context": TEXT, "qas": qas}]}]}
    )
    assert answers(path) == [["Sund", "from Sund"]]
    assert "left out 1 unanswerable" in capsys.readouterr().err
    assert passages(path) == [f"Ferry: {TEXT}"]


@pytest.mark.parametrize(("key", "gold"), [("context", 2), ("reference_contexts", 2), ("retrieved_contexts", 0)])
def test_a_list_of_texts_is_gold_unless_a_system_retrieved_it(tmp_path, key, gold):
    (example,) = read_questions(saved(tmp_path, {"question": "?", "answer": "Sund", key: [TEXT, "It is slow."]}))
    assert (len(example.paragraphs), len(example.labels.gold)) == (2, gold)


@pytest.mark.parametrize(
    "rows",
    [
        ['"Who sails?\tAda', "When?\tnoon", 'How long is 6"\tshort'],
        ['Who sails?\t"Ada', "When?\tnoon", 'How long?\t6"'],
        ['"Who sails?\tAda', '"When?\tnoon', 'Why?\t"so'],
        ['"How long?\t6"', '"Holm" is what?\tan isle'],
    ],
)
def test_a_stray_quote_in_a_tsv_swallows_no_row(tmp_path, rows):
    examples = read_questions(saved(tmp_path, "\n".join(["question\tanswer", *rows])))
    assert [f"{e.question.text}\t{e.labels.answer}" for e in examples] == rows


def test_a_quoted_cell_of_a_tsv_may_span_lines_and_later_lines_keep_their_numbers(tmp_path):
    text = 'question\tanswer\nWho?\t"Ada\nand Bo"\n"Why?\tso\nWhen?\tnoon\n'
    assert answers(saved(tmp_path, text)) == [["Ada\nand Bo"], ["so"], ["noon"]]
    with pytest.raises(DataError, match="line 6: 3 cell"):
        read_questions(saved(tmp_path, text + "a\tb\tc\n"))


def test_a_row_without_its_last_cells_is_read_and_a_missing_answer_is_counted(tmp_path, capsys):
    assert answers(saved(tmp_path, "question,answer,gold\nWho?,Ada\nWhen?\n")) == [["Ada"], None]
    assert "line 3: no answer; 1 such" in capsys.readouterr().err


@pytest.mark.parametrize("header", ["Question,Reply,x", "question,A,B", "question,Reply,gold"])
def test_a_file_with_no_answer_column_lists_its_columns(tmp_path, capsys, header):
    assert not any(found and found[0] for found in answers(saved(tmp_path, f"{header}\n?,Sund,Holm\n")))
    assert str(header.lower().split(","))[1:-1] in capsys.readouterr().err


def test_data_columns_settles_two_candidates(tmp_path, succeeds, fails):
    gold = saved(tmp_path, "question,answer,Expected answer\n?,Holm,Sund\n")
    score = ["score", write(tmp_path / "p.json", {"answer": {"1": "Sund"}}), gold]
    assert "line 2: both 'answer' and 'expected_answer'" in fails(*score)
    assert json.loads(succeeds(*score, "data.columns.answer=Expected answer").out)["em"] == 1
    assert json.loads(succeeds(*score, "data.columns.answer=answer").out)["em"] == 0
    saved(tmp_path, "question,reply\n?,Sund\n")
    assert "'question', 'reply'; data.columns.answer" in fails(*score)
    assert "has no column 'replay'" in fails(*score, "data.columns.answer=replay")


def test_data_columns_applies_to_the_files_that_have_them(tmp_path, capsys):
    own, usual = saved(tmp_path, "Ask,Say\n?,Sund\n"), write(tmp_path / "b.json", [{"question": "?", "answer": "Holm"}])
    data = load_splits(train=str(usual), eval=str(own), columns={"question": "Ask", "answer": "Say"})
    assert [e.labels.answer for e in data.everything] == ["Holm", "Sund"]
    assert "b.json: has no column 'say'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        {"Holm": ["An isle.", " It is flat."], "Sund": ["A port."]},
        {"Holm": "An isle. It is flat.", "Sund": "A port."},
        {"h": {"title": "Holm", "text": "An isle. It is flat."}, "s": {"title": "Sund", "text": "A port."}},
        [
            {"question_id": "q", "title": "Holm", "text": "An isle. It is flat."},
            {"question_id": "q", "title": "Sund", "paragraph_text": "A port."},
        ],
    ],
)
def test_each_layout_of_a_corpus_gives_the_same_passages(tmp_path, content):
    assert passages(saved(tmp_path, content)) == ["Holm: An isle. It is flat.", "Sund: A port."]


def test_other_json_is_no_corpus(tmp_path):
    for content in ({"name": "my app", "files": ["a b"]}, [{"Name": "Ada Holm"}], '{"Name": "A b"}\n{"Name": "C d"}'):
        assert not passage_files.holds_passages(saved(tmp_path, content))


def test_passages_with_no_text_are_counted(tmp_path, capsys):
    rows = [{"text": TEXT}, {"title": "Holm", "text": " "}, {"text": None}, {"contents": '"Sund"\n'}, {"text": []}]
    assert passages(saved(tmp_path, rows)) == [f": {TEXT}", "Holm: ", "Sund: "]
    assert "4 passage(s) have no text, the first at" in capsys.readouterr().err


def test_an_evaluation_loads_the_training_set_only_to_use_it(tmp_path, succeeds, fails):
    succeeds("index", write(tmp_path / "corpus.json", [{"title": "Ferry", "text": TEXT}]), "out=index")
    saved(tmp_path, f"Ask,Say,Source\nWhich ferry?,Sund,{TEXT}\n")
    columns = ["data.columns.question=Ask", "data.columns.answer=Say", "data.columns.gold=Source"]
    command = [*RAG, "data.train=absent.json", "data.eval=file", *columns]
    succeeds(*command, "index=index", "out=run")
    assert load(tmp_path / "run/metrics.json")["passage_recall"] == 1
    assert "absent.json: No such file" in fails(*command)
    assert "absent.json: No such file" in fails(*command, "index=index", "stages.eval.split=validation")
