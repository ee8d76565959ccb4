"""Puts what was filled into a PDF's form beside its labels, since the text layer holds only the blank form."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from imrag.formats.limits import spend
from imrag.formats.pdf_layout import Run

Turn = Callable[[float, float], tuple[float, float]]

_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_PASSWORD = 1 << 13
_SIZE, _REACH = 10.0, 2.5
"""A label is at most this many font sizes from the field below or before it."""


@dataclass(frozen=True)
class _Field:
    value: str
    is_box: bool
    description: str
    left: float
    right: float
    bottom: float
    top: float


def with_fields(runs: list[Run], page: pypdfium2.PdfPage, turned: Turn) -> list[Run]:
    printed, filled = list(runs), set[Run]()
    for field in sorted(_fields(page, turned), key=lambda field: (-round(field.top), field.left)):
        spend(len(field.value) + len(printed))
        level = [run for run in printed if field.bottom - run.size / 2 < run.y < field.top]
        after = [run for run in level if -run.size / 2 < run.left - field.right < _REACH * run.size]
        before = [run for run in level if run.left < field.left]
        above = [
            run
            for run in printed
            if -run.size < run.y - field.top < _REACH * run.size and field.left < run.right and run.left < field.right
        ]
        if field.is_box and after:
            label = min(after, key=lambda run: run.left)
            label.text = f"{field.value} {label.text}"
            continue
        nearest = [*sorted(before, key=lambda run: -run.left)[:1], *sorted(above, key=lambda run: run.y)[:1]]
        # In a row of fields with labels above them, the label to the left belongs to another field.
        if label_ := next((run for run in nearest if run not in filled), next(iter(nearest), None)):
            joint = "; " if label_ in filled else ": "
            label_.text = f"{label_.text.rstrip(' :_.')}{joint}{field.value}"
            filled.add(label_)
        else:
            text = ": ".join(filter(None, [field.description, field.value]))
            place = next((number for number, run in enumerate(runs) if run.y < field.bottom), len(runs))
            runs.insert(place, Run(text, field.left, field.right, field.top - _SIZE, _SIZE, b""))
    return runs


def _fields(page: pypdfium2.PdfPage, turned: Turn) -> Iterator[_Field]:
    form, box = page.formenv and page.formenv.raw, pdfium.FS_RECTF()
    for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
        note = pdfium.FPDFPage_GetAnnot(page, number)
        kind = pdfium.FPDFAnnot_GetSubtype(note)
        field = _Field("", False, "", 0, 0, 0, 0)
        if kind == pdfium.FPDF_ANNOT_FREETEXT:
            # People type onto a form that has no fields.
            field = replace(field, value=_text(pdfium.FPDFAnnot_GetStringValue, note, b"Contents"))
        elif kind == pdfium.FPDF_ANNOT_WIDGET and form:
            is_box = pdfium.FPDFAnnot_GetFormFieldType(form, note) in _BOXES
            description = _text(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, note)
            field = replace(field, value=_value(form, note), is_box=is_box, description=description)
        is_shown = not pdfium.FPDFAnnot_GetFlags(note) & _UNSEEN and pdfium.FPDFAnnot_GetRect(note, box)
        pdfium.FPDFPage_CloseAnnot(note)
        if field.value and is_shown:
            xs, ys = zip(turned(box.left, box.bottom), turned(box.right, box.top), strict=True)
            yield replace(field, left=min(xs), right=max(xs), bottom=min(ys), top=max(ys))


def _value(form: Any, note: Any) -> str:
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, note)
    if kind in _BOXES:
        return "[x]" if pdfium.FPDFAnnot_IsChecked(form, note) else "[ ]"
    if kind in _CHOICES:
        options = range(pdfium.FPDFAnnot_GetOptionCount(form, note))
        if chosen := [number for number in options if pdfium.FPDFAnnot_IsOptionSelected(form, note, number)]:
            return ", ".join(_text(pdfium.FPDFAnnot_GetOptionLabel, form, note, number) for number in chosen)
    elif kind != pdfium.FPDF_FORMFIELD_TEXTFIELD or pdfium.FPDFAnnot_GetFormFieldFlags(form, note) & _PASSWORD:
        return ""
    return _text(pdfium.FPDFAnnot_GetFormFieldValue, form, note)


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    """PDFium first says how many bytes it needs, and then writes UTF-16."""
    buffer = (ctypes.c_ushort * (getter(*arguments, None, 0) // 2))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
