"""This module writes a report's tables and its methods as LaTeX."""

from oracle.core.publishing.latex_text import PREAMBLE, escape
from oracle.core.reporting.document import SIMULATED_NOTICE, Document, ReportTable

LONGEST_FLOAT = 35  # a table with more rows becomes a longtable


def as_latex(document: Document) -> str:
    tables = "".join(_table(table, simulated=document.simulated) for table in document.tables)
    return _file("These tables need \\usepackage{booktabs,graphicx,longtable}.", tables)


def methods_as_latex(document: Document) -> str:
    text = escape(document.methods)
    for source in document.sources:
        text = text.replace(escape(source.citation), f"\\cite{{{source.key}}}")
    return _file("This paragraph cites references.bib.", f"{text}\n")


def _file(comment: str, body: str) -> str:
    return f"% {comment}\n{PREAMBLE if 'sightjurychar' in body else ''}{body}"


def _table(table: ReportTable, *, simulated: bool) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + " \\\\\n"

    notice = SIMULATED_NOTICE if simulated else ""
    caption = escape(" ".join(filter(None, [f"{table.title}.", notice, table.notes])))
    # A list of tables comes before this file's preamble, so its entry may use no command from there.
    caption = f"\\caption[{{{escape(table.title, only_stand_ins=True)}}}]{{{caption}}}\\label{{tab:{table.name}}}"
    columns, head = "l" + "r" * (len(table.columns) - 1), f"\\toprule\n{line(table.columns)}\\midrule\n"
    body = "".join(map(line, table.rows)) + "\\bottomrule\n"
    if len(table.rows) > LONGEST_FLOAT:
        start = f"\n{{\\scriptsize\\setlength{{\\tabcolsep}}{{3pt}}\n\\begin{{longtable}}{{{columns}}}\n{caption}\\\\\n"
        return f"{start}{head}\\endfirsthead\n{head}\\endhead\n{body}\\end{{longtable}}}}\n"
    fitted = "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}"
    tabular = f"\\begin{{tabular}}{{{columns}}}\n{head}{body}\\end{{tabular}}"
    return f"\n\\begin{{table}}[htbp]\n\\centering\\small\n{caption}\n{fitted}{{%\n{tabular}}}\n\\end{{table}}\n"
