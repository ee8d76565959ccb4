"""A PDF is read in the order that a person reads it, whatever order it was drawn in."""

import textwrap
from pathlib import Path

import pypdfium2
import pytest
from fpdf import FPDF
from hypothesis import given, settings
from hypothesis import strategies as st

from imrag.formats.pdf import from_pdf

ORCHARD = "The orchard behind the mill was planted by Ines Corvo in the spring after the long frost had ended."
FERRY = "A ferry crosses the sound twice a day and is steered by Tomas Weir whenever the wind allows it to sail."
QUARRY = "Slate from the quarry goes by rail to the coast and is shipped to Ghent in barges that carry nothing else."


def new():
    document = FPDF(unit="pt")
    document.set_font("helvetica", size=10)
    document.add_page()
    return document


def draw(document, x, y, lines):
    for number, line in enumerate(lines):
        document.text(x, y + 12 * number, line)


@pytest.fixture
def read(tmp_path):
    def read(document):
        document.output(tmp_path / "a.pdf")
        return [block.text for block in from_pdf(tmp_path / "a.pdf").blocks]

    return read


@pytest.mark.parametrize("by_row", [True, False])
@pytest.mark.parametrize("texts", [[ORCHARD, FERRY], [f"{ORCHARD} {QUARRY}", FERRY], [FERRY, QUARRY, ORCHARD]])
def test_columns_are_read_one_after_another(texts, by_row, read):
    document = new()
    document.text(
        40, 60, "News from the parish, gathered over the winter by the clerk and printed for every household."
    )
    lines = [
        (100 + 12 * n, 40 + 180 * c, line) for c, t in enumerate(texts) for n, line in enumerate(textwrap.wrap(t, 32))
    ]
    for y, x, line in sorted(lines) if by_row else lines:
        document.text(x, y, line)
    assert " ".join(read(document)[1:]) == " ".join(texts)


@pytest.mark.parametrize("width", [110, 150, 240])
def test_loose_justified_lines_are_not_a_table(width, read):
    document, text = new(), " ".join([ORCHARD, FERRY, QUARRY] * 3)
    document.multi_cell(width, 12, text, align="J")
    assert " ".join(read(document)) == text


@pytest.mark.parametrize("footer", ["Mill Press, page {}", "{}", "Page {} of 3", "{} | Parish notes", "Not for sale"])
def test_a_sentence_goes_on_past_a_footnote_and_the_margins(footer, read):
    document = new()
    bodies = [["The lease of the water meadow passed in the end to the brothers"], ["Halloran, who graze it."], [FERRY]]
    for number, body in enumerate(bodies, 1):
        draw(document, 40, 30, ["Parish notes"])
        draw(document, 40, 90, body)
        if number == 1:
            document.set_font_size(7)
            draw(document, 40, 760, ["The deed is kept in the vestry."])
            document.set_font_size(10)
        draw(document, 40, 810, [footer.format(number)])
        if number < 3:
            document.add_page()
    assert read(document) == [f"{bodies[0][0]} {bodies[1][0]}", "The deed is kept in the vestry.", FERRY]


def test_numbered_headings_are_not_running_headers(read):
    document = new()
    for number, text in enumerate([ORCHARD, FERRY], 1):
        draw(document, 40, 40, [f"Invoice {number}"])
        draw(document, 40, 90, [text])
        if number == 1:
            document.add_page()
    assert read(document) == ["Invoice 1", ORCHARD, "Invoice 2", FERRY]


@pytest.mark.parametrize(
    ("head", "tail", "word"),
    [
        ("frost-", "resistant", "frost-resistant"),
        ("mainte-", "nance", "maintenance"),
        ("Corvo-", "Weir", "Corvo-Weir"),
        ("Hallo-", "ran", "Halloran"),
        ("ISO-", "9001", "ISO-9001"),
        ("Verwal-", "tung", "Verwaltung"),
    ],
)
def test_a_hyphen_stays_only_if_it_belongs_to_the_word(head, tail, word, read):
    document = new()
    draw(document, 40, 90, [f"The word that Halloran wrote down was {head}", f"{tail} and nothing more was said."])
    assert read(document) == [f"The word that Halloran wrote down was {word} and nothing more was said."]


ROWS = [
    ("Barge", "Cargo", "Tons"),
    ("Heron", "Slate from the upper quarry and timber from the mill by the weir", "120"),
    ("Otter", "", "85"),
    ("Pike", "Salt", "7"),
]
NAMED = [f"Barge: Heron; Cargo: {ROWS[1][1]}; Tons: 120", "Barge: Otter; Tons: 85", "Barge: Pike; Cargo: Salt; Tons: 7"]


@pytest.mark.parametrize("align", ["LEFT", "CENTER", ("LEFT", "LEFT", "RIGHT")])
@pytest.mark.parametrize("v_align", ["TOP", "MIDDLE"])
def test_a_tables_rows_name_their_columns(align, v_align, read):
    document = new()
    document.multi_cell(0, 20, ORCHARD, new_x="LMARGIN")
    with document.table(ROWS, text_align=align, v_align=v_align, line_height=12, padding=4, width=400):
        pass
    document.multi_cell(0, 20, FERRY)
    assert read(document) == [ORCHARD, *NAMED, FERRY]


def test_a_table_may_be_drawn_column_by_column(read):
    document = new()
    for place, column in enumerate([["Barge", "Heron", "Otter"], ["Port", "Ghent", "Hull"], ["Tons", "120", "85"]]):
        draw(document, 40 + 100 * place, 90, column)
    assert read(document) == ["Barge: Heron; Port: Ghent; Tons: 120", "Barge: Otter; Port: Hull; Tons: 85"]


@pytest.mark.parametrize("repeat_headings", [0, 1])
def test_a_table_keeps_its_header_on_later_pages(repeat_headings, read):
    document = new()
    rows = [(f"Barge {number}", "Salt", str(number)) for number in range(90)]
    with document.table([ROWS[0], *rows], repeat_headings=repeat_headings):
        pass
    assert read(document) == [f"Barge: {name}; Cargo: Salt; Tons: {tons}" for name, _, tons in rows]


def test_a_header_of_two_rows_is_joined(read):
    document = new()
    for x, text in [(40, "Port"), (175, "May"), (335, "June")]:
        document.text(x, 90, text)
    for y, row in [(106, ["", "In", "Out", "In", "Out"]), (122, ["Hull", "1", "2", "3", "4"])]:
        for x, text in zip([40, 140, 220, 300, 380], row, strict=True):
            document.text(x, y, text)
    assert read(document) == ["Port: Hull; May In: 1; May Out: 2; June In: 3; June Out: 4"]


def test_raised_text_stays_apart_from_its_number(read):
    document = new()
    document.write_html(
        "<p>It holds 10<sup>6</sup> tons of CO<sub>2</sub> and cost 480<sup>3</sup>, said Weir<sup>4</sup>.</p>"
    )
    assert read(document) == ["It holds 10^6 tons of CO2 and cost 480 [3], said Weir [4]."]


@pytest.mark.parametrize("shown", [0, 90, 180, 270])
@pytest.mark.parametrize("drawn", [0, 90, 180, 270])
def test_a_turned_page_reads_alike(drawn, shown):
    document = new()
    with document.rotation(drawn, 300, 400):
        draw(document, 100, 400, textwrap.wrap(FERRY, 30))
        draw(document, 300, 400, textwrap.wrap(QUARRY, 30))
    with pypdfium2.PdfDocument(bytes(document.output())) as pdf:
        pdf[0].set_rotation(shown)
        pdf.save("a.pdf")
    assert [block.text for block in from_pdf(Path("a.pdf")).blocks] == [FERRY, QUARRY]


def test_a_line_that_recurs_in_mid_page_is_no_footer(read):
    document = new()
    for text in (ORCHARD, FERRY):
        draw(document, 40, 90, [text])
        draw(document, 40, 500, ["Paid in full."])
        draw(document, 40, 810, ["Mill Press"])
        document.add_page()
    assert read(document) == [ORCHARD, "Paid in full.", FERRY, "Paid in full."]


def test_a_forms_values_stand_by_their_labels():
    labels = [(60, 700, "Skipper:"), (60, 650, "Port"), (80, 600, "Insured"), (80, 550, "Sold"), (60, 500, "Code")]
    drawing = " ".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in labels)
    box = "/FT /Btn /AP << /N << /Yes 4 0 R >> >>"
    fields = [
        "/Rect [120 695 300 712] /FT /Tx /V <FEFF0049006E00E80073>",
        "/Rect [60 628 300 645] /FT /Ch /Ff 131072 /Opt [[(1) (Hull)] [(2) (Leith)]] /V (2)",
        f"/Rect [60 598 72 610] {box} /V /Yes /AS /Yes",
        f"/Rect [60 548 72 560] {box} /V /Off /AS /Off",
        "/Rect [120 495 300 512] /FT /Tx /Ff 8192 /V (a password)",
        "/Rect [320 495 400 512] /FT /Tx /F 2 /V (hidden)",
        "/Rect [60 300 300 317] /FT /Tx /TU (Cargo) /V (Salt)",
    ]
    listed = " ".join(f"{5 + number} 0 R" for number in range(len(fields)))
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [{listed}] >> >>",
        "<< /Type /Pages /Count 1 /Kids [3 0 R] >>",
        f"<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << {font} >> /Annots [{listed}] >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        *(f"<< /Subtype /Widget /T (f{number}) {field} >>" for number, field in enumerate(fields)),
    ]
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    Path("a.pdf").write_text(f"%PDF-1.7\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF")
    found = [block.text for block in from_pdf(Path("a.pdf")).blocks]
    assert found == ["Skipper: Inès", "Port: Leith", "[x] Insured", "[ ] Sold", "Code", "Cargo: Salt"]


def test_pages_without_text_are_counted(read, capsys):
    document = new()
    draw(document, 40, 90, [FERRY])
    document.add_page()
    document.add_page()
    assert read(document) == [FERRY]
    assert "no text on 2 of 3 pages (2, 3)" in " ".join(capsys.readouterr().err.split())


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(0, 12), st.integers(1, 6)),
        min_size=1,
        max_size=30,
        unique_by=lambda place: place[:2],
    )
)
def test_no_layout_loses_a_word(tmp_path_factory, places):
    document, words = new(), []
    for number, (column, line, count) in enumerate(places):
        words += (own := [f"w{number}x{part}" for part in range(count)])
        document.text(40 + 70 * column, 90 + 13 * line, " ".join(own))
    document.output(path := tmp_path_factory.mktemp("pdf") / "a.pdf")
    text = " ".join(block.text for block in from_pdf(path).blocks)
    assert [word for word in words if word not in text] == []
