import csv
import re
import shutil
import subprocess
from dataclasses import replace
from statistics import stdev
from xml.etree import ElementTree

import pypdfium2
import pytest
from markdown_it import MarkdownIt

from imrag.evaluation.causes import cause_of
from imrag.evaluation.significance import holm
from imrag.types import StopReason
from reports import RIGHT, STORIES, WRONG, evaluation, records


def scoring(folder, right, total=40, **options):
    return evaluation(folder, [RIGHT] * right + [WRONG] * (total - right), **options)


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def changed(record, **fields):
    return replace(record, monologue=replace(record.monologue, **fields))


def test_each_error_has_its_cause():
    assert [cause_of(record) for record in records(STORIES)] == list(STORIES)
    (record,) = records(["stopped early"])
    assert cause_of(changed(record, stop=StopReason.MAX_ROUNDS)) == "second hop missed"
    assert cause_of(changed(record, rounds=[], stop=StopReason.NO_SEARCH)) == "no search"
    assert cause_of(changed(records([RIGHT])[0], answer=None)) == "evidence complete, no Answerer"
    assert cause_of(replace(record, gold=None)) == "not scored"
    (record,) = records(["evidence complete, answer wrong"])
    first, second = record.monologue.rounds
    for dropped in ({"chosen": first.kept}, {"rounds": [first, replace(second, note="not found")]}):
        assert cause_of(changed(record, **dropped)) == "gold found, then dropped"
    assert cause_of(changed(record, rounds=[first, replace(second, kept=())])) == "gold retrieved, ranked too low"


def test_seeds_are_joined_and_every_test_in_the_table_is_corrected(succeeds, tmp_path):
    for seed, right in enumerate((28, 30, 32)):
        scoring(tmp_path / f"new{seed}", right, family="new")
    scoring(tmp_path / "old", 10)
    scoring(tmp_path / "near", 12)
    options = ["--baseline", "old", "--metrics", "em,passage_em", "--out", "t.csv"]
    printed = succeeds("report", "new0", "new1", "new2", "old", "near", *options).out
    assert "75.0 ± 5.0" in printed
    assert "Holm's p over 4 tests" in printed
    new, old, near = table(tmp_path / "t.csv")
    assert (new["system"], new["seeds"], new["baseline"], old["em_diff"]) == ("new*", "3", "old", "")
    figures = [float(new[key]) for key in ("em", "em_sd", "em_diff", "rounds", "passages")]
    assert figures == pytest.approx([0.75, stdev([0.7, 0.75, 0.8]), 0.5, 2, 2])
    raw, adjusted = (
        [float(row[m + p]) for row in (new, near) for m in ("em", "passage_em")] for p in ("_p", "_p_holm")
    )
    assert adjusted == pytest.approx(holm(raw), abs=1e-5)
    assert adjusted[0] < 0.05 < adjusted[2]


def test_questions_are_paired_by_id_not_by_place(succeeds, tmp_path):
    evaluation(tmp_path / "all", [WRONG] * 10 + [RIGHT] * 10)
    evaluation(tmp_path / "last", [RIGHT] * 10, start=10)
    evaluation(tmp_path / "other", [RIGHT] * 10, text="The same ids, for other questions.")
    succeeds("report", "all", "last", "other", "--out", "t.csv")
    _, last, other = table(tmp_path / "t.csv")
    assert (last["paired"], float(last["em_diff"]), other["em_diff"]) == ("10", 0, "")
    assert "questions (0 are shared)" in other["not_alike"]


def test_unlike_runs_and_ceilings_are_marked_in_every_form(succeeds, tmp_path):
    scoring(tmp_path / "a", 10)
    scoring(tmp_path / "b", 20, corpus_hash="wiki")
    scoring(tmp_path / "c", 40, ceiling=True)
    names = ["t.md", "t.csv", "t.tex", "t.html"]
    printed = succeeds("report", "a", "b", "c", *(part for name in names for part in ("--out", name))).out
    texts = [printed, *((tmp_path / name).read_text() for name in names)]
    assert all("b and a differ in their corpus" in text and "c and a differ" not in text for text in texts)
    assert ["c (ceiling)" in text for text in texts] == [True, True, False, True, True]
    assert [row["ceiling"] for row in table(tmp_path / "t.csv")] == ["0", "0", "1"]


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "@SUM(A1)", " -2;=cmd", "\t=1", "<b>a|b_*c*_ [x](y) `z` &amp; \\input{x} 5%"]
)
def test_a_name_stays_text(succeeds, tmp_path, name):
    scoring(tmp_path / name, 1, total=2)
    scoring(tmp_path / "other", 2, total=2, corpus_hash="wiki")
    succeeds("report", "--out", "t.csv", "--out", "t.md", "--out", "t.tex", "--", name, "other")
    for row in table(tmp_path / "t.csv"):
        pieces = [piece for key in ("system", "baseline", "not_alike") for piece in row[key].split(";")]
        assert not any(piece.strip().startswith(tuple("=+-@")) for piece in pieces)
    tokens = MarkdownIt("commonmark").enable("table").parse((tmp_path / "t.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert name.strip() in [child.content for child in inline]
    latex = (tmp_path / "t.tex").read_text().partition("\n")[2]
    assert "\\input" not in latex
    assert not re.search(r"(?<!\\)[%_#]", latex)
    assert len({len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith("\\\\")}) == 2


def test_a_mistake_gets_one_line_and_writes_nothing(fails, tmp_path):
    scoring(tmp_path / "a", 1, total=2)
    (tmp_path / "empty").mkdir()
    assert "gone does not exist" in fails("report", "gone")
    assert "no finished evaluation in empty" in fails("report", "empty")
    assert "one of .html, .md, .csv, .tex" in fails("report", "a", "--out", "t.md", "--out", "t.doc")
    assert "holds a PPO stage" in fails("report", "a", "--out", "t.md", "--out", "t.pdf")
    assert "--rename b is none of: a" in fails("report", "a", "--rename", "b", "B")
    assert "--label a}" in fails("report", "a", "--label", "a}", "--out", "t.tex")
    assert "--baseline b is none of: a" in fails("report", "a", "--baseline", "b", "--out", "t.md")
    assert "unknown metric 'bleu'" in fails("report", "a", "--metrics", "f1,bleu")
    path = tmp_path / "a/monologues.jsonl"
    first = path.read_text().splitlines()[0]
    for content, message in [
        (first.replace('"title"', '"name"', 1), "line 2 is damaged: rounds.0.candidates.0.title"),
        (first.replace('"evidence": [', '"evidence": ["A", '), "line 2 is damaged: evidence_ids"),
        (first.replace('"prompt_tokens"', '"read"'), "line 2 is damaged: tokens.prompt_tokens"),
        (first[:30], "line 2"),
        ("", "counts 2"),
    ]:
        path.write_text(f"{first}\n{content}")
        assert message in fails("report", "a")
    assert not (tmp_path / "t.md").exists()


@pytest.fixture
def paper(succeeds, tmp_path):
    """Writes a table and curves, with names that LaTeX and Matplotlib would both take for markup."""
    for seed in (0, 1):
        scoring(tmp_path / f"new{seed}", 30, family="new", curve=[0.1, 0.5 + seed / 10])
    scoring(tmp_path / "old", 10, curve=[0.1, 0.2])
    scoring(tmp_path / "oracle", 40, ceiling=True)
    names = {"new*": "_Ours $λ$ é ą 漢", "old": "RAG", "passage_em": "Pairs %", "reward/coverage": "Coverage"}
    options = [part for pair in names.items() for part in ("--rename", *pair)]
    options += ["--baseline", "RAG", "--metrics", "passage_em,reward/coverage", "--label", "tab:main_1"]
    options += [part for name in ("t.tex", "t.csv", "c.svg") for part in ("--out", name)]
    succeeds("report", "new0", "new1", "old", "oracle", *options, "--caption", "R&D, at 5%")
    return (tmp_path / "t.tex").read_text()


def test_a_table_for_a_paper_is_renamed_labelled_and_bolds_the_best_result(paper, tmp_path):
    assert " & Pairs \\% & Coverage & rounds" in paper
    assert re.findall(r"\\textbf\{(.*?)\}", paper) == ["75.0", "0.875"]
    assert re.findall(r"\\label\{(.*?)\}", paper) == ["tab:main_1", "tab:main_1-differences"]
    assert r"\caption{R\&D, at 5\%. Percentages" in paper
    ours = table(tmp_path / "t.csv")[0]
    assert (ours["baseline"], float(ours["reward/coverage_diff"])) == ("RAG", 0.25)


def test_curves_are_drawn_with_their_names_as_text(paper, succeeds, fails, tmp_path):
    texts = set(ElementTree.parse(tmp_path / "c.svg").getroot().itertext())
    assert {"_Ours $λ$ é ą 漢", "RAG", "Pairs %", "step"} <= texts
    succeeds("report", "old", "--out", "c.pdf")
    assert "passage_em" in pypdfium2.PdfDocument(tmp_path / "c.pdf")[0].get_textpage().get_text_range()
    assert "choose from: passage_em" in fails("report", "old", "--curves", "kl", "--out", "c.pdf")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", [None, "", r"\usepackage{booktabs,graphicx}"])
def test_the_latex_compiles_alone_and_inside_a_paper(paper, tmp_path, packages):
    around = rf"\documentclass{{article}}{packages}\begin{{document}}\input{{t}} The end.\end{{document}}"
    (tmp_path / "main.tex").write_text(paper if packages is None else around)
    done = subprocess.run(["pdflatex", "-halt-on-error", "main"], capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout
    text = "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(tmp_path / "main.pdf"))
    assert "Paired differences from RAG".replace("ff", "") in re.sub("ff|ﬀ", "", text)
    assert ("The end" in text) == (packages is not None)
