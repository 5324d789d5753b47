from pathlib import Path

ROOT = Path(__file__).parents[2]
MOST_CHARACTERS = 120


def test_no_line_of_a_template_script_or_style_sheet_is_too_long():
    files = [*ROOT.glob("templates/**/*.html"), *ROOT.glob("static/**/*.js"), *ROOT.glob("static/**/*.css")]
    too_long = [
        f"{file.relative_to(ROOT)}:{number}"
        for file in files
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1)
        if len(line) > MOST_CHARACTERS
    ]
    assert {file.suffix for file in files} == {".html", ".js", ".css"}
    assert too_long == []
