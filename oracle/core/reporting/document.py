"""This module defines the parts of a report. The page, the HTML file, the PDF and LaTeX all show the same parts."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from matplotlib.figure import Figure

from oracle.core.estimate import Estimate, in_digits
from oracle.core.reporting.drawing import MEDIA_TYPES, render
from oracle.core.reporting.sources import Source, cited_in

Form = Callable[[float], str]  # formats a number
NONE = "–"
INTERVALS = "95% intervals are in brackets."
SIMULATED_NOTICE = "Simulated raters: no person gave these answers."
SIMULATED_BANNER = "SIMULATED RATERS: no person gave these answers"


def three_places(value: float) -> str:
    return f"{value:z.3f}".replace("-", "−")


def signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−").replace("+0.00", "0.00")


def percent(value: float) -> str:
    return f"{value:.1%}"


def points(value: float) -> str:
    """Format a difference between two shares in percentage points, with its sign."""
    return f"{100 * value:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def p_value(p: float | None) -> str:
    return NONE if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def with_interval(estimate: Estimate, form: Form = in_digits) -> str:
    if estimate.value is None:
        return "undefined"
    return form(estimate.value) + (f" ({form(estimate.ci[0])} to {form(estimate.ci[1])})" if estimate.ci else "")


def stated(estimate: Estimate, form: Form = in_digits) -> str:
    """Format an estimate for a sentence, with its 95% interval if it has one."""
    interval = f" (95% interval {form(estimate.ci[0])} to {form(estimate.ci[1])})" if estimate.ci else ""
    return form(estimate.value or 0) + interval


@dataclass
class ReportTable:
    """A report table holds cells of plain text. The first column names the row, and the others are right-aligned."""

    name: str
    title: str
    columns: list[str]
    note: str = ""
    rows: list[list[str]] = field(default_factory=list)
    folded: bool = False  # whether a page shows it collapsed until it is clicked
    _reasons: dict[str, int] = field(default_factory=dict)

    def add(self, *cells: object) -> None:
        self.rows.append(
            [f"{cell:,}" if isinstance(cell, int) else NONE if cell is None else str(cell) for cell in cells]
        )

    def drop_empty_columns(self) -> None:
        filled = [at for at in range(len(self.columns)) if any(row[at] != NONE for row in self.rows)]
        self.columns, *self.rows = ([row[at] for at in filled] for row in (self.columns, *self.rows))

    def cell(self, estimate: Estimate, form: Form = three_places) -> str:
        """Format an estimate with its interval. The reason why it is missing or limited becomes a numbered note."""
        mark = f" [{self._reasons.setdefault(estimate.reason, len(self._reasons) + 1)}]" if estimate.reason else ""
        return with_interval(estimate, form) + mark

    @property
    def notes(self) -> str:
        reasons = (f"[{number}] {reason[0].upper()}{reason[1:]}." for reason, number in self._reasons.items())
        return " ".join(filter(None, (self.note, *reasons)))

    def for_a_page(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("title", "columns", "rows", "notes", "folded")}


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    draw: Callable[[], Figure]
    _files: dict[str, bytes] = field(default_factory=dict)
    shows: str = "A chart of the numbers in this section's tables"  # for those who cannot see it

    def file(self, kind: str) -> bytes:
        if kind not in self._files:
            self._files[kind] = render(lambda: self._figure, kind)
        return self._files[kind]

    @cached_property
    def _figure(self) -> Figure:
        return self.draw()


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    parts: list[str | ReportTable | Chart]


@dataclass(frozen=True)
class Headline:
    title: str
    value: str
    hint: str

    @classmethod
    def of(cls, title: str, estimate: Estimate, form: Form) -> Self:
        if estimate.value is None:
            return cls(title, NONE, f"Undefined: {estimate.reason}.")
        interval = f"95% interval {form(estimate.ci[0])} to {form(estimate.ci[1])}." if estimate.ci else ""
        return cls(title, form(estimate.value), interval)


@dataclass(frozen=True)
class Document:
    title: str
    simulated: bool
    cautions: list[str]
    finding: str
    headlines: list[Headline]
    sections: list[Section]
    methods: str
    facts: dict[str, str]
    is_rehearsal: bool = False  # its simulated raters are Sightjury's own, so it is known how they answer

    @property
    def text(self) -> str:
        """Return all the words of the document, apart from those inside its figures."""
        parts = [self.title, self.finding, self.methods, *self.cautions, *self.facts, *self.facts.values()]
        for section in self.sections:
            parts += [section.title, *(part for part in section.parts if isinstance(part, str))]
        for table in self.tables:
            parts += [table.title, table.notes, *table.columns, *(cell for row in table.rows for cell in row)]
        return " ".join([*parts, *(chart.caption for chart in self.charts)])

    @property
    def sources(self) -> list[Source]:
        paragraphs = [part for section in self.sections for part in section.parts if isinstance(part, str)]
        return cited_in(" ".join([*paragraphs, self.methods]))

    @property
    def references(self) -> list[str]:
        return [source.reference for source in self.sources]

    @property
    def charts(self) -> list[Chart]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Chart)]

    @property
    def tables(self) -> list[ReportTable]:
        return [part for section in self.sections for part in section.parts if isinstance(part, ReportTable)]

    def for_a_page(self) -> dict[str, Any]:
        """Return the document as context for a template, with each chart rendered as an SVG data URL."""

        def shown(part: str | ReportTable | Chart) -> dict[str, Any]:
            if isinstance(part, Chart):
                url = f"data:{MEDIA_TYPES['svg']};base64,{base64.b64encode(part.file('svg')).decode()}"
                return {"chart": part.name, "caption": part.caption, "shows": part.shows, "url": url}
            return {"table": part.for_a_page()} if isinstance(part, ReportTable) else {"text": part}

        sections = [vars(each) | {"parts": [shown(part) for part in each.parts]} for each in self.sections]
        return vars(self) | {"sections": sections, "references": self.references}
