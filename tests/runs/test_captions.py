"""Every caption of a defect rate gives the pairs that it is a share of."""

import re
from html import unescape

import pytest
from django.urls import reverse
from django.utils.html import strip_tags

from oracle.core.runs.summary import Outcome, findings
from tests.support.api import get
from tests.support.rows import a_drawn_run


def words_of(page):
    return re.sub(r"\s+", " ", unescape(strip_tags(page.text)))


@pytest.fixture
def run(db):
    """Of ten pairs, two are undecided, one is hunted and one changed its label. One of the other six is a defect."""
    run = a_drawn_run(10, threshold=0.2)
    run.pairs.update(confirmed=True)
    run.pairs.filter(number=2).update(hunted=True)
    run.pairs.filter(number__in=(8, 9)).update(iou=None, verdict="undecided")
    run.pairs.filter(number=10).update(verdict="label_changed")
    run.facts = {"device": "cpu", "method": "layers", "note": "", "preprocessing": "32 × 32", "layers": ""}
    run.save()
    return run


BASE = (
    "A defect rate is a share of the 6 pairs that kept their label and have an IoU. "
    "That leaves out 1 with a changed label, 2 undecided (a mask is empty) and 1 steered or hunted."
)


def test_a_runs_page_gives_the_denominator(researcher, run):
    words = words_of(researcher.get(run.get_absolute_url()))
    assert "16.7% In 1 of 6 pairs, the model's reliance moved." in words
    assert "16.7% In 1 of 6 pairs, the IoU is under the threshold." in words
    assert "Confirmed defects: 17% of 6" in words
    assert BASE in words


@pytest.mark.slow
def test_its_diagnosis_gives_the_denominator(researcher, run):
    assert BASE in words_of(researcher.get(reverse("run-report", args=[run.pk])))


def test_a_caption_names_only_what_was_left_out():
    found = findings([Outcome(0, "blur", "a", True, 0.5, False)], 0.4)
    assert found.denominator == "A defect rate is a share of the 1 pair that kept its label and has an IoU."


@pytest.mark.parametrize(
    ("typed", "names"),
    [("retriev", ["golden retriever"]), ("CAT", ["cat"]), ("ca", ["cat", "catamaran"]), ("ÉCL", ["éclair"]), ("%", [])],
)
def test_the_class_filter_takes_a_whole_name_or_else_a_part(researcher, typed, names):
    run = a_drawn_run(4)
    for pair, name in zip(
        run.pairs.order_by("number"), ("cat", "catamaran", "golden retriever", "éclair"), strict=True
    ):
        pair.original = run.originals.create(source=pair.number, label=0, label_name=name, confidence=1)
        pair.save()
    page = researcher.get(run.get_absolute_url(), {"label": typed}).context["page"]
    assert [pair.original.label_name for pair in page] == names
    assert [
        pair["label"] for pair in get(researcher, f"runs/{run.pk}/pairs/", body={"label": typed})["results"]
    ] == names
