"""This module writes a report as a PDF."""

import io
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from oracle.core.reporting.document import Chart, Document, ReportTable
from oracle.core.reporting.drawing import GRID, INK, MARK, SOFT
from studies.analysis.figures import SIMULATED_BANNER

MARGIN = 56
WIDTH = A4[0] - 2 * MARGIN - 12
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"  # these fonts come with matplotlib, and match the figures
LONGEST_CELL = 200

BODY = ParagraphStyle("body", fontName=REGULAR, fontSize=9, leading=13.5, textColor=HexColor(INK), spaceAfter=7)
TITLE = ParagraphStyle("title", BODY, fontName=BOLD, fontSize=17, leading=22, spaceAfter=10)
FINDING = ParagraphStyle("finding", BODY, fontSize=10.5, leading=16)
HEADING = ParagraphStyle("heading", BODY, fontName=BOLD, fontSize=12, spaceBefore=14, keepWithNext=True)
CAPTION = ParagraphStyle("caption", BODY, fontName=BOLD, fontSize=8.5, spaceBefore=6, spaceAfter=2)
NOTE = ParagraphStyle("note", BODY, fontSize=7.5, leading=10.5, textColor=HexColor(SOFT), spaceBefore=3)
WARNING = ParagraphStyle("warning", BODY, textColor=HexColor(MARK))
CELL = ParagraphStyle("cell", BODY, fontSize=7.5, leading=10, spaceAfter=0)
NUMBER = ParagraphStyle("number", CELL, alignment=TA_RIGHT)


def as_pdf(document: Document) -> bytes:
    _set_up()
    story: list[Any] = [_text(document.title, TITLE), _text(document.finding, FINDING)]
    story += [_text(caution, WARNING) for caution in document.cautions]
    for section in document.sections:
        parts: list[list[Any]] = [
            _table(part)
            if isinstance(part, ReportTable)
            else _chart(part)
            if isinstance(part, Chart)
            else [_text(part, BODY)]
            for part in section.parts
        ]
        if isinstance(first := section.parts[0], ReportTable) and first.title == section.title:
            del parts[0][0]
        parts[0].insert(0, _text(section.title, HEADING))
        for flowables, part in zip(parts, section.parts, strict=True):
            is_long = isinstance(part, ReportTable) and len(part.rows) > 25
            story += flowables if is_long else [platypus.KeepTogether(flowables)]
    story += [_text("Methods", HEADING), _text(document.methods, BODY)]

    def frame(canvas: Canvas, _: object) -> None:
        canvas.setFont(REGULAR, 8)
        canvas.setFillColor(SOFT)
        canvas.drawCentredString(A4[0] / 2, MARGIN / 2, str(canvas.getPageNumber()))
        if document.simulated:
            canvas.setFont(BOLD, 9)
            canvas.setFillColor(MARK)
            canvas.drawCentredString(A4[0] / 2, A4[1] - MARGIN * 0.6, SIMULATED_BANNER)

    buffer = io.BytesIO()
    margins: dict[str, Any] = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN)
    pages = platypus.SimpleDocTemplate(
        buffer, pagesize=A4, title=document.title, author="", creator="Sightjury", **margins
    )
    pages.build(story, frame, frame)
    return buffer.getvalue()


@cache
def _set_up() -> None:
    rl_config.useA85 = False  # encoding the figures as ASCII85 takes seconds
    for name in (REGULAR, BOLD):
        pdfmetrics.registerFont(TTFont(name, str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"))))


def _text(text: str, style: ParagraphStyle) -> platypus.Paragraph:
    """Make a paragraph of escaped text. ReportLab reads markup in a paragraph, which could make it load files."""
    return platypus.Paragraph(escape(text), style)


def _chart(chart: Chart) -> list[Any]:
    image = platypus.Image(io.BytesIO(chart.file("png")), WIDTH, 0.75 * A4[1], kind="proportional")
    return [image, _text(chart.caption, NOTE)]


def _table(table: ReportTable) -> list[Any]:
    rows = [[cell[:LONGEST_CELL] for cell in row] for row in (table.columns, *table.rows)]

    def width(text: str) -> float:
        return min(220.0, float(pdfmetrics.stringWidth(text, REGULAR, CELL.fontSize))) + 9

    columns = list(zip(*rows, strict=True))
    whole = [max(map(width, column)) for column in columns]
    # If the table is too wide, only columns with long entries shrink, and an interval wraps under its value.
    least = [
        max(width(part) for cell in column for part in cell.replace(" (", "\n(").split("\n")) for column in columns
    ]
    widths = whole if sum(whole) <= WIDTH else least
    cells = [
        [
            _text(cell if widths is whole else cell.replace(" to ", "\u00a0to\u00a0"), NUMBER if at else CELL)
            for at, cell in enumerate(row)
        ]
        for row in rows
    ]
    style: list[Any] = [
        ("LINEBELOW", (0, 0), (-1, 0), 0.6, INK),
        ("LINEBELOW", (0, 1), (-1, -1), 0.4, GRID),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        *((side, (0, 0), (-1, -1), 3) for side in ("LEFTPADDING", "RIGHTPADDING")),
    ]
    grid = platypus.LongTable(cells, [each * WIDTH / sum(widths) for each in widths], style=style, repeatRows=1)
    return [_text(table.title, CAPTION), grid, _text(table.notes, NOTE)]
