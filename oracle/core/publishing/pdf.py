"""This module writes a report as a PDF."""

import io
import re
from functools import cache
from typing import Any
from xml.sax.saxutils import escape

from reportlab import platypus, rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from oracle.core.reporting.document import SIMULATED_BANNER, Chart, Document, ReportTable
from oracle.core.reporting.drawing import GRID, INK, MARK, SOFT
from oracle.core.reporting.fonts import NO_FONT, lacking_in, spare_font, usual_font

MARGIN = 56
WIDTH = A4[0] - 2 * MARGIN - 12
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"  # these fonts come with matplotlib, and match the figures
LONGEST_CELL, SMALLEST_SCALE = 200, 0.75

BODY = ParagraphStyle("body", fontName=REGULAR, fontSize=9, leading=13.5, textColor=HexColor(INK), spaceAfter=7)
TITLE = ParagraphStyle("title", BODY, fontName=BOLD, fontSize=17, leading=22, spaceAfter=10)
FINDING = ParagraphStyle("finding", BODY, fontSize=10.5, leading=16)
HEADING = ParagraphStyle("heading", BODY, fontName=BOLD, fontSize=12, spaceBefore=14, keepWithNext=True)
CAPTION = ParagraphStyle("caption", BODY, fontName=BOLD, fontSize=8.5, spaceBefore=6, spaceAfter=2)
NOTE = ParagraphStyle("note", BODY, fontSize=7.5, leading=10.5, textColor=HexColor(SOFT), spaceBefore=3)
FACT = ParagraphStyle("fact", NOTE, spaceBefore=0, spaceAfter=1)
WARNING = ParagraphStyle("warning", BODY, textColor=HexColor(MARK))
CELL = ParagraphStyle("cell", BODY, fontSize=7.5, leading=10, spaceAfter=0)
NUMBER = ParagraphStyle("number", CELL, alignment=TA_RIGHT)


def as_pdf(document: Document) -> bytes:
    _set_up()
    writer = _Writer(document)
    story: list[Any] = [writer.text(document.title, TITLE), writer.text(document.finding, FINDING)]
    story += [
        writer.text(caution, WARNING) for caution in (*document.cautions, *([NO_FONT] if writer.lacks_a_font else []))
    ]
    for section in document.sections:
        parts: list[list[Any]] = [
            writer.table(part)
            if isinstance(part, ReportTable)
            else writer.chart(part)
            if isinstance(part, Chart)
            else [writer.text(part, BODY)]
            for part in section.parts
        ]
        if isinstance(first := section.parts[0], ReportTable) and first.title == section.title:
            del parts[0][0]
        parts[0].insert(0, writer.text(section.title, HEADING))
        for flowables, part in zip(parts, section.parts, strict=True):
            is_long = isinstance(part, ReportTable) and len(part.rows) > 25
            story += flowables if is_long else [platypus.KeepTogether(flowables)]
    story += [writer.text("Methods", HEADING), writer.text(document.methods, BODY)]
    story += [writer.text(f"{title}: {fact}", FACT) for title, fact in document.facts.items()]
    if document.references:
        story += [writer.text("References", HEADING), *(writer.text(each, NOTE) for each in document.references)]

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
        pdfmetrics.registerFont(TTFont(name, str(usual_font(name))))


class _Writer:
    """A writer makes the parts of one document, with a spare font for the characters that the usual one lacks."""

    def __init__(self, document: Document) -> None:
        lacking = lacking_in(document.text)
        self._spare = spare_font(lacking)
        letters = self._spare.letters if self._spare else frozenset()
        self._spare_letters = re.compile(f"[{re.escape(''.join(letters))}]+" if letters else "(?!)")
        self.lacks_a_font = letters != lacking
        if self._spare:
            pdfmetrics.registerFont(TTFont(self._spare.family, str(self._spare.path)))

    def text(self, text: str, style: ParagraphStyle) -> platypus.Paragraph:
        """Make a paragraph of escaped text. ReportLab reads markup in a paragraph, which could make it load files."""
        family = self._spare.family if self._spare else ""
        return platypus.Paragraph(self._spare_letters.sub(f'<font name="{family}">\\g<0></font>', escape(text)), style)

    def chart(self, chart: Chart) -> list[Any]:
        image = platypus.Image(io.BytesIO(chart.file("png")), WIDTH, 0.75 * A4[1], kind="proportional")
        return [image, self.text(chart.caption, NOTE)]

    def table(self, table: ReportTable) -> list[Any]:
        rows = [[cell[:LONGEST_CELL] for cell in row] for row in (table.columns, *table.rows)]

        def width(text: str) -> float:
            plain = self._spare_letters.sub("", text)
            usual = pdfmetrics.stringWidth(plain, REGULAR, CELL.fontSize)
            return min(220.0, float(usual + (len(text) - len(plain)) * CELL.fontSize)) + 9

        columns = list(zip(*rows, strict=True))
        widths = [max(map(width, column)) for column in columns]
        if sum(widths) > WIDTH:  # titles then wrap at any space, and an interval wraps under its value
            rows[1:] = [[row[0], *(cell.replace(" (", "\n(") for cell in row[1:])] for row in rows[1:]]
            widths = [
                max(map(width, [*title.split(), *(line for cell in cells for line in cell.split("\n")), ""]))
                for title, *cells in zip(*rows, strict=True)
            ]
        size = CELL.fontSize * max(SMALLEST_SCALE, min(1, (WIDTH / sum(widths)) ** 1.2))
        first, others = (ParagraphStyle("cell", each, fontSize=size) for each in (CELL, NUMBER))
        cells = [
            [[self.text(line, others if at else first) for line in cell.split("\n")] for at, cell in enumerate(row)]
            for row in rows
        ]
        style: list[Any] = [
            ("LINEBELOW", (0, 0), (-1, 0), 0.6, INK),
            ("LINEBELOW", (0, 1), (-1, -1), 0.4, GRID),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            *((side, (0, 0), (-1, -1), 3) for side in ("LEFTPADDING", "RIGHTPADDING")),
        ]
        grid = platypus.LongTable(cells, [each * WIDTH / sum(widths) for each in widths], style=style, repeatRows=1)
        return [self.text(table.title, CAPTION), grid, self.text(table.notes, NOTE)]
