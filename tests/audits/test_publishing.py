import io
import json
import shutil
import subprocess
import tomllib
import zipfile
from importlib.metadata import version
from pathlib import Path

import pypdf
import pytest
import torch
import yaml

import sightjury
from oracle.core.publishing.latex import as_latex
from oracle.core.publishing.pdf import as_pdf
from oracle.core.reporting import fonts
from oracle.core.reporting.document import Document, ReportTable, Section
from oracle.core.reporting.sources import SOURCES, as_bibtex
from tests.support.commands import run
from tests.support.drawn_runs import CENTRE, blur_fails, drawn_run
from tests.support.forms import MARKUP
from tests.support.spots import SpotNet, spot_images

ROOT = Path(__file__).parents[2]
SITES = ["東京の病院", "≤ 2 mm", f"{MARKUP} $_&"]


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    good = drawn_run(folder / "good", blur_fails(1), 30, lambda source: {"site": SITES[source // 10]})
    bad = drawn_run(
        folder / "悪い",
        lambda source, _: "defect" if source < 10 else "stuck",
        30,
        lambda source: {"site": SITES[source // 10]},
    )
    sightjury.diagnose(bad, objects=[CENTRE] * 30).export(folder / "run.zip")
    assert run("compare", good, bad, "--by", "site", "--out", folder / "comparison.zip").exit_code == 0
    return {name: folder / f"{name}.zip" for name in ("run", "comparison")}


def files_in(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def text_of(pdf):
    return " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(pdf)).pages)


def document_with(*cells):
    table = ReportTable("t", " ".join(cells), ["Name"], rows=[[cell] for cell in cells])
    return Document("Title", False, [], "", [], [Section("s", "Section", [table])], "", {})


def compiled(folder, body):
    """Gives the text of a paper that pdfLaTeX and BibTeX made with no error."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    head = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}\listoftables"
    (folder / "paper.tex").write_text(
        rf"{head}{body}\bibliographystyle{{plain}}\bibliography{{references}}\end{{document}}"
    )
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        assert "Warning--" not in done.stdout
    assert "undefined" not in done.stdout
    return text_of((folder / "paper.pdf").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "figure"), [("run", "moves"), ("comparison", "newly-failing")])
def test_an_archive_has_every_file_and_recomputes(archives, tmp_path, kind, figure):
    files = files_in(archives[kind])
    usual = "report.pdf report.html tables.tex methods.txt methods.tex references.bib data/codebook.csv"
    assert {*usual.split(), f"figures/{figure}.svg", "figures/iou.pdf"} <= files.keys()
    assert b"<image" not in files["figures/iou.svg"]
    assert MARKUP.encode() not in files["report.html"]
    assert all(part in text_of(files["report.pdf"]) for part in ("(Yuan et al., 2022)", "PyTorch: 2.0", "0" * 64))
    found = json.loads(run("recompute", archives[kind], "--json").stdout)
    assert (found["matches"], found["numbers"] > 300) == (True, True)
    shutil.unpack_archive(archives[kind], tmp_path)
    (tmp_path / "data/pairs.csv").write_bytes(files["data/pairs.csv"].replace(b",0.0,yes,", b",0.0,no,", 1))
    assert run("recompute", tmp_path).exit_code == 1


@pytest.mark.slow
def test_the_tables_the_methods_and_every_source_compile(archives, tmp_path):
    shutil.unpack_archive(archives["comparison"], tmp_path)
    (tmp_path / "references.bib").write_text(as_bibtex(SOURCES.values()))
    letters = [chr(code) for code in (*range(0x20, 0x530), *range(0x2000, 0x2300, 7), 0x3042, 0x1F600)]
    cells = ["".join(letters[at : at + 40]) for at in range(0, len(letters), 40)]
    (tmp_path / "letters.tex").write_text(as_latex(document_with(*cells[:6])), encoding="utf-8")
    long = ReportTable("long", "≥ 5 µm", ["Name"], rows=[[cell] for cell in cells])
    (tmp_path / "long.tex").write_text(
        as_latex(Document("", False, [], "", [], [Section("s", "", [long])], "", {})), encoding="utf-8"
    )
    text = compiled(tmp_path, r"\input{methods}\input{tables}\input{letters}\input{long}\nocite{*}")
    assert "≤2mm" in text.replace(" ", "")
    assert "[U+6771]" in text
    assert "Unveiling hidden DNN defects" in text


@pytest.mark.slow
def test_pdfs_and_figures_show_chinese_and_japanese(archives):
    if not fonts.spare_font(frozenset("東")):
        pytest.skip("no font with Chinese characters is installed")
    files = files_in(archives["run"])
    assert SITES[0] in text_of(files["report.pdf"])
    assert SITES[0] in text_of(files["figures/standouts.pdf"]).replace(" ", "")
    assert b"Spare" in files["figures/standouts.svg"]
    assert b"LastResort" not in files["figures/standouts.svg"]


def test_a_pdf_says_when_no_font_has_its_characters(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    assert "No installed font" in text_of(as_pdf(document_with("龘")))
    assert "No installed font" not in text_of(as_pdf(document_with("≤ 2 mm")))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sightjury.SightjuryWarning")
def test_a_result_records_its_versions_its_device_and_what_went_in():
    images, labels, _ = spot_images()
    first, other_model, other_data = (
        sightjury.audit(model, given, mutations=["blur"], controls=0).as_json()["provenance"]
        for model, given in ((SpotNet(), images), (SpotNet(bias=1), images), (SpotNet(), images[1:]))
    )
    assert (first["sightjury"], first["torch"], first["device"]) == (version("sightjury"), torch.__version__, "CPU")
    assert [[key for key in first if first[key] != each[key]] for each in (other_model, other_data)] == [
        ["weights"],
        ["data"],
    ]
    assert sightjury.sars(SpotNet(), images, labels, steps=1).as_json()["provenance"]["weights"] == first["weights"]


def test_the_citation_file_names_this_version():
    citation, project = (
        yaml.safe_load((ROOT / "CITATION.cff").read_text()),
        tomllib.loads((ROOT / "pyproject.toml").read_text()),
    )
    assert (citation["version"], citation["license"]) == (project["project"]["version"], project["project"]["license"])
