"""Each reader of documents gives the text that a person sees."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from documents import sentences
from imrag.data.documents import kind_of, parse
from imrag.errors import DataError
from imrag.formats.markdown import from_markdown
from imrag.formats.markup import from_html
from imrag.index.folder import Index


def texts(document):
    return [block.text for block in document.blocks]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("3 × 10<sup>−6</sup> m<sup>2</sup> of H<sub>2</sub>O", ["3 × 10^−6 m^2 of H2O"]),
        ("Weir<sup>3</sup> paid 480<sup>1</sup> on the 2<sup>nd</sup>", ["Weir [3] paid 480 [1] on the 2nd"]),
        ('It took 10<sup><a href="#n">4</a></sup> days.<sup>[5]</sup>', ["It took 10 [4] days.[5]"]),
        ('<s>8</s>9 or <span style="text-decoration: line-through">6</span>7', ["9 or 7"]),
        ("<div hidden><div>a</div>b</div>c<p hidden>d<p>e<ul><li hidden>f<li>g</ul>", ["c", "e", "g"]),
        ('a <b style="VISIBILITY: hidden">b</b><input hidden><img hidden>c', ["a c"]),
        ('<style>.k, #d {display:none} @media print {.p {display:none}}</style><i class="x k">a</i><i id=d>b</i>'
         "<i class=p>c</i>", ["c"]),
        ('<button aria-controls="a">Why?</button><div id="a" hidden>So.</div>', ["Why?", "So."]),
        ('<div class="faq-answer" style="display:none">So.</div><p hidden="until-found">Too.', ["So.", "Too."]),
        ("In <w:Place>Hull</w:Place> and <x-y a=1>Ghent</x-y>.<o:p></o:p>", ["In Hull and Ghent."]),
        ("<p>A Map<Key, Barge> needs <style> too.<p>Next.", ["A Map<Key, Barge> needs <style> too.", "Next."]),
        ("<ol start=3><li><p>Pay<ol type=a><li>now<li value=4>or</ol><li></ol>Go", ["3. Pay", "a. now", "d. or", "Go"]),
        ('10<span style="vertical-align:super">5</span> <font face="Symbol">m</font>g', ["10^5 µg"]),
        ("<div><nav>Home</div>Text", ["Text"]),
        ("<table><tr><th>Only<th>names</table>", ["Only; names"]),
        ("<table><tr><th>A<th>B<th>C<tr><td rowspan=2>1<td colspan=2>2<tr><td>3<td>4<tr><td>5</table>",
         ["A: 1; B: 2; C: 2", "A: 1; B: 3; C: 4", "A: 5"]),
        ("<table><tr><th rowspan=2>Port<th colspan=2>May<tr><th>In<th>Out<tr><th>Hull<td>1<td>2</table>",
         ["Port: Hull; May In: 1; May Out: 2"]),
        ("<table><caption>Fleet</caption><tr><td><b>A</b><td><b>B</b><tr><td colspan=2>Old<tr><td>1<td>2</table>",
         ["Fleet", "Old", "A: 1; B: 2"]),
        ("<table><tr><th>A<th>B<tr><td>1<td>2<tr><th>Last<th>words</table>", ["A: 1; B: 2", "Last; words"]),
        ("<table><tr><td><h2>H</h2><p>One.<p>Two.<td><table><tr><th>A<th>B<tr><td>1<td>2</table></table>",
         ["One.", "Two.", "A: 1; B: 2"]),
    ],
    ids=range(20),
)  # fmt: skip
def test_html_gives_what_is_shown(html, expected):
    assert texts(from_html(html)) == expected


TAGS = "p b sup sub table tr td th thead h2 li ul div a title caption br".split()  # noqa: SIM905
PIECES = [f"<{slash}{tag}>" for tag in TAGS for slash in ("", "/")] + ["<td rowspan=2>", "<th colspan=2>", *[""] * 12]


@given(st.lists(st.sampled_from([piece for piece in PIECES if "title" not in piece]), max_size=40))
def test_no_nesting_of_tags_loses_a_word(pieces):
    document = from_html("".join(piece or f" w{number}x " for number, piece in enumerate(pieces)))
    found = " ".join([document.title or "", *(f"{block.section} {block.text}" for block in document.blocks)])
    assert [n for n, piece in enumerate(pieces) if not piece and f"w{n}x" not in found] == []


@pytest.mark.parametrize(
    "prose",
    [
        "Copy <source> to <user>@<host>:<file-name> as a Set<Barge>.",
        "Put it between <script> and </script> in the <head>.",
        "<style> elements go first.",
        "<title> names the page.",
        "<placeholder>",
        "A <table> has a <b> in `</b>` it.",
        "<!-- opens a comment.",
    ],
)
def test_words_like_tags_stay_in_markdown(prose):
    found = texts(from_markdown(f"{prose}\n\nThe end.\n\n```\n</style>\n```\n"))
    assert found == [prose.replace("`", ""), "The end.", "</style>"]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("~~4~~ 10<sup>5</sup><br>tons<!-- no --> <span hidden>no</span>", ["10^5 tons"]),
        ("<script>\nlet a;\n</script>\n\n<details><summary>Q</summary>\n\nA\n\n</details>", ["Q", "A"]),
        ("It cost 480[^1].\n\n[^1]: Roughly.", ["It cost 480[^1].", "[^1] Roughly."]),
        ("---\nWarning: wet paint.\n\nKeep off.\n\n---\n\nThanks.", ["Warning: wet paint.", "Keep off.", "Thanks."]),
        ("A 2*3*4 box, x**2+y**2, __main__; *thin*, __So__.", ["A 2*3*4 box, x**2+y**2, __main__; thin, So."]),
        ("".join(f"{'  ' * n}- n{n}\n" for n in range(30)) + "\nEnd.", [*(f"n{n}" for n in range(30)), "End."]),
        ("> | A | B |\n> |-|-|\n> | `x || y` | or |\n> | 1 | 2 | 3 |", ["A: x || y; B: or", "A: 1; B: 2; 3"]),
        ("---\ntags:\n  - a\n\ndate: today\n---\nText.", ["Text."]),
    ],
)
def test_markdown_gives_what_is_shown(markdown, expected):
    assert texts(from_markdown(markdown)) == expected


def test_notes_with_tabs_are_text(tmp_path):
    notes = "Minutes\tJune\nTitle\tText\nQuay\tIt leaks.\n"
    assert sentences(tmp_path / "a.txt", notes) == ["Minutes June", "Title Text", "Quay It leaks."]


FLEET = ["Barge: Heron; Port: Liège, quay 2; Tons: 120", "Barge: Otter; Tons: 85"]
FLEET_ROWS = [["Barge", "Port", "Tons"], ["Heron", "Liège, quay 2", "120"], ["Otter", "", "85"]]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("above", [[], [["Fleet"], []], [["Fleet", "", ""]]])
def test_any_csv_keeps_every_column(delimiter, above, tmp_path):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(above + FLEET_ROWS)
    assert sentences(tmp_path / "a.csv", text.getvalue().encode("utf-16")) == ["Fleet"] * bool(above) + FLEET


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Fleet\n\nMay\n\nPort,Tons\nHull,1\n", ["Fleet", "May", "Port: Hull; Tons: 1"]),
        ("Trip,,Load\nPort,Day,Tons\nHull,Mon,1\n", ["Trip Port: Hull; Trip Day: Mon; Load Tons: 1"]),
        ("Trip,Load,Load\nPort,In,Out\nHull,1,2\n", ["Trip Port: Hull; Load In: 1; Load Out: 2"]),
        ("Heron,120\nOtter,85\n", ["Heron; 120", "Otter; 85"]),
        ("Port,2023,2024\nHull,1,2,3\n", ["Port: Hull; 2023: 1; 2024: 2; 3"]),
        (
            "Port,May,,June,\n,In,Out,In,Out\nHull,1,2,3,4\n",
            ["Port: Hull; May In: 1; May Out: 2; June In: 3; June Out: 4"],
        ),
        ("Port,Tons\nHull,1\n\nCrew,Age\nInes,40\n", ["Port: Hull; Tons: 1", "Crew: Ines; Age: 40"]),
        ('a\tb\n"Big" one\tx\n"open\ty\n', ['a: "Big" one; b: x', 'a: "open; b: y']),
        ("Port,Boss\nHull,Ines\n\nLeith,Bo\n", ["Port: Hull; Boss: Ines", "Port: Leith; Boss: Bo"]),
        ("Port,Boss\nHull,Ines\n\nA,B,C\nx,y,z\n", ["Port: Hull; Boss: Ines", "A: x; B: y; C: z"]),
        ("title,text,keeper\nQuay,It leaks.,Ines\n", ["title: Quay; text: It leaks.; keeper: Ines"]),
    ],
)
def test_a_csvs_header_is_found(content, expected, tmp_path):
    assert sentences(tmp_path / "a.csv", content) == expected


def test_a_table_of_titles_and_texts_is_still_a_corpus(tmp_path):
    (tmp_path / "a.tsv").write_text("id\ttext\ttitle\n1\tIt leaks.\tQuay\n")
    assert kind_of(tmp_path / "a.tsv") is None


def test_a_row_of_three_columns_is_a_passage_under_its_subject(tmp_path):
    (tmp_path / "a.md").write_text("## Ships\nAll ours.\n\n|No|Barge|Port|\n|-|-|-|\n|1|Heron|Hull|\n|2|Otter|Leith|")
    assert list(map(str, parse(tmp_path / "a.md", 600).passages("fleet.md"))) == [
        "fleet (Ships): All ours.",
        "Heron (fleet, Ships): No: 1; Barge: Heron; Port: Hull",
        "Otter (fleet, Ships): No: 2; Barge: Otter; Port: Leith",
    ]


def test_each_part_of_a_long_row_names_its_first_cell(tmp_path):
    names = [f"column {number}" for number in range(90)]
    parts = sentences(tmp_path / "a.csv", f"Barge,{','.join(names)}\nHeron,{','.join(map(str, range(90)))}\n")
    assert len(parts) > 1
    assert all(part.startswith("Barge: Heron; ") for part in parts)
    assert [cell for part in parts for cell in part.split("; ")[1:]] == [f"column {n}: {n}" for n in range(90)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", b"PK\x03\x04cut", "damaged"),
        ("a.xlsx", b"", "damaged"),
        ("a.eml", b"Only words.", "not an e-mail"),
        ("a.csv", b'a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote is left open"),
    ],
)
def test_a_damaged_file_is_named(name, content, message, tmp_path):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        sentences(tmp_path / name, content)


def test_a_folder_of_tables_alone_is_indexed(tmp_path, succeeds):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/crew.csv").write_text("Name,Barge\nInes,Heron\n")
    assert "1 added" in succeeds("index", "notes", "out=index").out
    assert [passage.text for passage in Index(tmp_path / "index").passages] == ["Name: Ines; Barge: Heron"]
