"""Word, Excel, PowerPoint, OpenDocument and RTF files give the text that a person sees."""

import docx
import pptx
import pytest
import xlsxwriter
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from documents import sentences, workbook, zipped
from imrag.data.documents import parse
from imrag.errors import DataError

ROWS = [["Barge", "Port", "Tons"], ["Heron", "Liège", "120"], ["Otter", "", "85"]]


def placed(path):
    return [(chunk.section, chunk.page, *chunk.sentences) for chunk in parse(path, 600).chunks]


def word(xml):
    return list(parse_xml(f"<w:x {nsdecls('w')}>{xml}</w:x>"))


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_word_gives_sections_and_named_cells(tmp_path):
    document = docx.Document()
    document.add_heading("Fleet", 1)
    document.add_heading("Loads", 2)
    table = document.add_table(3, 3)
    for row, cells in zip(table.rows, ROWS, strict=True):
        for cell, text in zip(row.cells, cells, strict=True):
            cell.text = text
    table.cell(1, 1).merge(table.cell(2, 1))
    document.save(path := tmp_path / "a.docx")
    assert list(map(str, parse(path, 600).passages("a.docx"))) == [
        "Heron (Fleet, Loads): Barge: Heron; Port: Liège; Tons: 120",
        "Otter (Fleet, Loads): Barge: Otter; Port: Liège; Tons: 85",
    ]


def test_words_runs_read_as_they_are_shown(tmp_path):
    document, raised = docx.Document(), '<w:vertAlign w:val="superscript"/>'
    document.styles.add_style("Up", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    document.styles.add_style("Power", WD_STYLE_TYPE.CHARACTER).base_style = document.styles["Up"]
    document.styles.add_style("Draft", WD_STYLE_TYPE.PARAGRAPH).font.hidden = True
    cases = {
        "8-9 t": "<w:r><w:t>8</w:t><w:noBreakHyphen/><w:t>9 t</w:t></w:r>",
        "10^-3": run("10") + f"<w:r><w:rPr>{raised}</w:rPr><w:noBreakHyphen/></w:r>" + run("3", raised),
        "10^6": run("10") + run("6", '<w:rStyle w:val="Power"/>'),
        "10^7": run("10") + run("7", '<w:position w:val="8"/>'),
        "101_2": run("101") + run("2", '<w:vertAlign w:val="subscript"/>'),
        "±4 Ω": '<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>'
        + run("4 ")
        + run("W", '<w:rFonts w:ascii="Symbol"/>'),
        "✓ 1\ufffd2": '<w:r><w:sym w:font="Wingdings" w:char="F0FC"/><w:t> 1</w:t><w:sym w:char="F041"/></w:r>'
        + run("2"),
        "Shown": '<w:pPr><w:pStyle w:val="Draft"/></w:pPr>' + run("no") + run("Shown", '<w:vanish w:val="0"/>'),
        "New": f"<w:del><w:r><w:delText>no</w:delText></w:r></w:del><w:ins>{run('New')}</w:ins>"
        + run("no", "<w:vanish/>"),
        "Moved": f"<w:moveFrom>{run('no')}</w:moveFrom><w:moveTo>{run('Moved')}</w:moveTo>" + run("no", "<w:dstrike/>"),
        "1 2 3": "<w:r><w:t>1</w:t><w:ptab/><w:t>2</w:t><w:cr/><w:t>3</w:t></w:r>",
        "Filled in": f"<w:sdt><w:sdtContent>{run('Filled')}</w:sdtContent></w:sdt>" + run(" in"),
    }
    for xml in cases.values():
        document.add_paragraph()._p.extend(word(xml))
    document.save(tmp_path / "a.docx")
    assert sentences(tmp_path / "a.docx") == list(cases)


def test_word_numbers_clauses_and_headings(tmp_path):
    document = docx.Document()
    schemes = {
        50: [("decimal", "%1", 1), ("decimal", "%1.%2", 1)],
        51: [("upperRoman", "%1.", 9), ("lowerLetter", "%2)", 1)],
    }
    for id_, levels in schemes.items():
        xml = "".join(
            f'<w:lvl w:ilvl="{n}"><w:start w:val="{start}"/><w:numFmt w:val="{kind}"/>'
            f'<w:lvlText w:val="{text}"/></w:lvl>'
            for n, (kind, text, start) in enumerate(levels)
        )
        document.part.numbering_part.element.extend(
            word(
                f'<w:abstractNum w:abstractNumId="{id_}">{xml}</w:abstractNum>'
                f'<w:num w:numId="{id_}"><w:abstractNumId w:val="{id_}"/></w:num>'
            )
        )

    def number(element, id_, level):
        element.get_or_add_pPr().extend(word(f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{id_}"/></w:numPr>'))

    for level in (0, 1):
        number(document.styles[f"Heading {level + 1}"].element, 50, level)
    for heading, level, clauses in [("Hire", 1, [0, 1]), ("Fees", 2, [1]), ("Loss", 1, [0])]:
        document.add_heading(heading, level)
        for depth in clauses:
            number(document.add_paragraph("We pay.")._p, 51, depth)
    document.save(tmp_path / "a.docx")
    assert placed(tmp_path / "a.docx") == [
        ("1 Hire", None, "IX. We pay.", "a) We pay."),
        ("1 Hire, 1.1 Fees", None, "b) We pay."),
        ("2 Loss", None, "X. We pay."),
    ]


@pytest.mark.parametrize(
    ("rtf", "expected"),
    [
        (r"It cost 480{\footnote Roughly.} crowns.", ["It cost 480 [1] crowns.", "[1] Roughly."]),
        (r"Pay \deleted 8\deleted0 9.\par{\deleted Caf\'e9 \u233?.\par}{\v No.}Go.", ["Pay 9.", "Go."]),
        (r"Take 10\super 5\nosupersub  or 8\_9 m{\up6 2}, {\v no \plain H}{\sub 2}O.", ["Take 10^5 or 8-9 m^2, H2O."]),
        (r"The 2{\super \u232?me} fee\par 10{\super 3\par}Next.", ["The 2ème fee", "10^3", "Next."]),
        (r"{\fonttbl{\f1\fcharset2 Symbol;}}{\listtext\f1 \'b7\tab}Salt.", ["Salt."]),
    ],
    ids=range(5),
)
def test_rtf_reads_as_it_is_shown(rtf, expected, tmp_path):
    assert sentences(tmp_path / "a.doc", rf"{{\rtf1\ansi {rtf}\par}}") == expected


def test_opendocument_text_reads_as_it_is_shown(tmp_path):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "text", "style"))
    named = '<style:style style:name="Up"><style:text-properties style:text-position="33% 58%"/></style:style>'
    own = '<style:style style:name="T" style:parent-style-name="Up"/>'
    own += '<style:style style:name="H"><style:text-properties text:display="none"/></style:style>'
    body = (
        '<text:p>Add 10<text:span text:style-name="T">5</text:span> g<text:span text:style-name="H"> no</text:span>.'
        '</text:p><text:section text:display="none"><text:p>No.</text:p></text:section>'
        "<text:tracked-changes><text:changed-region><text:deletion><text:p>No.</text:p></text:deletion>"
        "</text:changed-region></text:tracked-changes>"
    )
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "styles.xml": f"<office:styles {spaces}>{named}</office:styles>",
        "content.xml": f"<office:document-content {spaces}><office:automatic-styles>{own}</office:automatic-styles>"
        f"<office:body><office:text>{body}</office:text></office:body></office:document-content>",
    }
    assert sentences(tmp_path / "a.odt", zipped(parts)) == ["Add 10^5 g."]


@pytest.mark.parametrize(
    ("name", "content", "newer"),
    [
        ("a.doc", b"\xd0\xcf\x11\xe0", ".docx"),
        ("a.xls", b"\xd0\xcf\x11\xe0", ".xlsx"),
        ("a.odp", zipped({"mimetype": "application/vnd.oasis.opendocument.presentation"}), ".pptx"),
        ("a.rtf", r"{\rtf1{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}5 {\f1 m}g\par}", ".docx"),
    ],
    ids=range(4),
)
def test_what_would_be_misread_is_refused_with_advice(name, content, newer, tmp_path):
    with pytest.raises(DataError, match=f"{name}: .*save it as {newer}"):
        sentences(tmp_path / name, content)


def test_excel_gives_cells_as_shown_under_their_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        fleet, loads, draft = map(book.add_worksheet, ["Fleet", "Loads", "Draft"])
        fleet.write_row("A1", ["Heron", 0.1 + 0.2, 1e-7, True, "hidden"])
        fleet.write_rich_string("F1", "10", book.add_format({"font_script": 1}), "4")
        fleet.write("G1", 4, book.add_format({"num_format": ";;;"}))
        fleet.write("H1", "x", book.add_format({"num_format": '@" kg"'}))
        fleet.set_column("E:E", options={"hidden": True})
        loads.merge_range("A1:A2", "Port")
        loads.merge_range("B1:C1", "May")
        loads.write_row("B2", ["Full", "Day"])
        loads.write("A3", "Hull")
        loads.write("B3", 0.25, book.add_format({"num_format": "0%"}))
        loads.write("C3", 45413, book.add_format({"num_format": "yyyy-mm-dd"}))
        draft.write("A1", "hidden"), draft.hide()
    assert placed(tmp_path / "a.xlsx") == [
        ("Fleet", None, "Heron; 0.3; 0.0000001; TRUE; 10^4; x kg"),
        ("Loads", None, "Port: Hull; May Full: 25%; May Day: 2024-05-01"),
    ]


@pytest.mark.parametrize(("how", "is_read"), [("filter", True), ("group", True), ("hand", False)])
def test_a_row_is_left_out_only_if_it_was_hidden_by_hand(how, is_read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        sheet.autofilter("A1:C3")
        if how == "filter":
            sheet.filter_column("A", "x == Otter")
        sheet.set_row(1, options={"hidden": True, "level": int(how == "group")})
    assert sentences(tmp_path / "a.xlsx") == ["Barge: Heron; Port: Liège; Tons: 120"] * is_read + [
        "Barge: Otter; Tons: 85"
    ]


@pytest.mark.parametrize("look", [{"bold": True}, {"bg_color": "yellow"}, None])
def test_a_header_that_stands_out_begins_another_table(look, tmp_path):
    rows = [["Barge", "Port"], ["Heron", "Hull"], [], ["Otter", "Leith"], [], ["Crane", "Maker"], ["Tall", "Weir"]]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        if look is None:
            sheet.add_table("A6:B7", {"columns": [{"header": name} for name in rows[5]]})
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row, book.add_format(look) if number in (0, 5) else None)
    found = sentences(tmp_path / "a.xlsx")
    assert found == ["Barge: Heron; Port: Hull", "Barge: Otter; Port: Leith", "Crane: Tall; Maker: Weir"]


def test_inline_text_and_a_sheets_last_cell_are_read(tmp_path):
    raised = '<r><t>m</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>3</t></r><rPh><t>no</t></rPh>'
    rows = f'<row><c t="inlineStr"><is>{raised}</is></c></row><row r="1048576"><c r="XFD1048576"><v>7</v></c></row>'
    assert sentences(tmp_path / "a.xlsx", workbook(rows, '<mergeCell ref="B2:XFD9"/>')) == ["m^3", "7"]


def test_a_slide_that_is_shown_is_a_page_with_its_notes(tmp_path):
    deck = pptx.Presentation()
    for title, body in [("Fleet", "Two barges."), ("", ""), ("Draft", "Old."), ("", "No title."), ("Thanks", "No.")]:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    slide.placeholders[1]._element.nvSpPr.cNvPr.set("hidden", "1")
    deck.slides[0].notes_slide.notes_text_frame.text = "Speak up."
    deck.slides[2].notes_slide.notes_text_frame.text = "Skip this."
    deck.slides[2]._element.set("show", "0")
    deck.save(tmp_path / "a.pptx")
    assert placed(tmp_path / "a.pptx") == [
        ("Fleet", 1, "Two barges.", "Speak up."),
        ("", 4, "No title."),
        ("", 5, "Thanks"),
    ]
