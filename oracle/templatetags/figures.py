"""These template filters and tags format numbers, ranges, durations and page links."""

import math
from collections.abc import Sequence

from django import template

from oracle.core.estimate import in_digits
from oracle.core.mutations import Parameters
from oracle.core.reporting.words import counted
from oracle.core.runs.histogram import PLOT_WIDTH

register = template.Library()
NONE = "–"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


@register.filter
def percent(value: float, places: int = 0) -> str:
    return f"{value:.{places}%}" if _is_number(value) else NONE


@register.filter
def decimal(value: float, places: int = 2) -> str:
    return f"{value:z.{places}f}".replace("-", "−") if _is_number(value) else NONE


@register.filter
def significant(value: float, digits: int = 3) -> str:
    """Format a number to `digits` significant digits, for a metric whose scale is not known in advance."""
    return in_digits(value, digits) if _is_number(value) else NONE


@register.filter
def significant_range(ends: Sequence[float] | None, digits: int = 3) -> str:
    return f"{significant(ends[0], digits)} to {significant(ends[1], digits)}" if ends else NONE


@register.filter
def value_and_range(cell: str) -> list[str]:
    """Split a report cell such as "0.5 (0.4 to 0.6)" into its value and its bracketed range."""
    value, bracket, rest = cell.partition(" (")
    return [value, bracket.strip() + rest]


@register.filter
def count(value: int) -> str:
    return f"{value:,}" if _is_number(value) else NONE


@register.filter
def percent_range(ends: Sequence[float] | None, places: int = 0) -> str:
    return f"{percent(ends[0], places)} to {percent(ends[1], places)}" if ends else NONE


@register.filter
def decimal_range(ends: Sequence[float] | None, places: int = 2) -> str:
    return f"{decimal(ends[0], places)} to {decimal(ends[1], places)}" if ends else NONE


@register.filter
def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, round(seconds / 5) * 5)} seconds"
    return f"{round(seconds / 60)} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


@register.filter
def minutes(count: float) -> str:
    """Format a number of minutes, rounded up as in the consent text."""
    return counted(math.ceil(count), "minute{s}")


@register.filter
def plot_x(iou: float) -> str:
    """Return the x coordinate of an IoU in the histogram."""
    return f"{iou * PLOT_WIDTH:.1f}"


@register.filter
def listed(parameters: Parameters) -> str:
    """Format a mutation's parameters as a list of names and values, without the seed."""
    shown = {name: value for name, value in parameters.items() if name != "seed"}
    return ", ".join(
        f"{name.replace('_', ' ')} {f'{value:.3g}' if isinstance(value, float) else value}"
        for name, value in shown.items()
    )


@register.simple_tag(takes_context=True)
def page_query(context: template.RequestContext, key: str, number: int) -> str:
    query = context.request.GET.copy()
    query[key or "page"] = str(number)
    return f"?{query.urlencode()}"
