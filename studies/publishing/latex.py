"""This module writes a report's tables as LaTeX. They need the packages booktabs, graphicx and longtable."""

import re

from oracle.core.reporting.document import Document, ReportTable
from studies.publishing.prose import SIMULATED_NOTICE

LONGEST_FLOAT = 35  # a table with more rows becomes a longtable
SPECIAL = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, LaTeX would take these two for the break's options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "Δ": r"$\Delta$",
    "–": "--",
    "“": "``",
    "”": "''",
}


def escape(text: str) -> str:
    plain = re.sub(r"[\x00-\x1f\x7f]+", " ", text)
    return re.sub(".", lambda found: SPECIAL.get(found[0], found[0] + ("{}" if _joins(found) else "")), plain)


def _joins(found: re.Match[str]) -> bool:
    """Tell whether TeX would join this character and the next into a ligature."""
    return found.string[found.start() : found.end() + 1] in ("--", "!`", "?`")


def as_latex(document: Document) -> str:
    head = "% These tables need \\usepackage{booktabs,graphicx,longtable}.\n"
    return head + "".join(_table(table, simulated=document.simulated) for table in document.tables)


def _table(table: ReportTable, *, simulated: bool) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + " \\\\\n"

    notice = SIMULATED_NOTICE if simulated else ""
    caption = escape(" ".join(filter(None, [f"{table.title}.", notice, table.notes])))
    caption = f"\\caption{{{caption}}}\\label{{tab:{table.name}}}"
    columns, head = "l" + "r" * (len(table.columns) - 1), f"\\toprule\n{line(table.columns)}\\midrule\n"
    body = "".join(map(line, table.rows)) + "\\bottomrule\n"
    if len(table.rows) > LONGEST_FLOAT:
        start = f"\n{{\\scriptsize\\setlength{{\\tabcolsep}}{{3pt}}\n\\begin{{longtable}}{{{columns}}}\n{caption}\\\\\n"
        return f"{start}{head}\\endfirsthead\n{head}\\endhead\n{body}\\end{{longtable}}}}\n"
    fitted = "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}"
    tabular = f"\\begin{{tabular}}{{{columns}}}\n{head}{body}\\end{{tabular}}"
    return f"\n\\begin{{table}}[htbp]\n\\centering\\small\n{caption}\n{fitted}{{%\n{tabular}}}\n\\end{{table}}\n"
