"""Writes small documents, and reads them back."""

import io
import zipfile

from imrag.data.documents import parse

_EXCEL = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def sentences(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [sentence for chunk in parse(path, 600).chunks for sentence in chunk.sentences]


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def workbook(rows, after="", strings=""):
    """Returns a workbook of one sheet, from its XML."""
    links = '<Relationship Id="1" Type="/worksheet" Target="s.xml"/>'
    links += '<Relationship Id="2" Type="/sharedStrings" Target="/xl/t.xml"/>'
    return zipped(
        {
            "xl/workbook.xml": '<workbook><sheets><sheet name="a" id="1"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/s.xml": f'<worksheet xmlns="{_EXCEL}"><sheetData>{rows}</sheetData>{after}</worksheet>',
            "xl/t.xml": f"<sst>{strings}</sst>",
        }
    )
