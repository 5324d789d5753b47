"""Studies that sample by confirmed defects, and reports that set raters against them."""

import pytest

from oracle.core.errors import InputError
from oracle.core.explanation import Explanation
from studies.design.presets import preset
from studies.design.study_file import read_study_file
from studies.models import Study
from studies.publishing.publication import Publication
from studies.results.reports import report_data_of
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from tests.support.rows import a_design, a_drawn_run, fill

pytestmark = pytest.mark.django_db


@pytest.fixture
def run():
    """Forty pairs. The first eight are hidden defects, and six of those are confirmed."""
    run = a_drawn_run(40, explanation=Explanation("layers", "regions", layers="Stage2"))
    run.pairs.filter(verdict="hidden_defect").update(confirmed=False)
    run.pairs.filter(number__lte=6).update(confirmed=True)
    return run


def sampled(run, **settings):
    return sorted(save_draft(Study(), a_design(**settings), runs=[run]).items.values_list("pair__number", flat=True))


def test_a_sample_can_be_limited_to_verdicts(run):
    assert sampled(run, verdicts=["confirmed"]) == [1, 2, 3, 4, 5, 6]
    assert sampled(run, verdicts=["unconfirmed", "consistent"]) == list(range(7, 41))


def test_a_sample_can_be_half_confirmed_defects(run):
    assert sum(number <= 6 for number in sampled(run, pairs=10, balance=["confirmed", "metric"])) == 5


def test_sampling_by_confirmation_is_refused_until_the_model_was_asked():
    with pytest.raises(InputError, match="were not put to the model"):
        sampled(a_drawn_run(10), balance=["confirmed"])


def test_the_report_scores_the_confirmed_defects_against_the_raters(run):
    study = save_draft(Study(), a_design(block_size=40), runs=[run])
    lifecycle.move(study, Study.State.OPEN)
    fill(study)  # these raters say No to the 20 pairs with the lowest IoUs
    data = report_data_of(study)
    published = Publication.of(data.about, data.written(Publication.TABLES))
    found = published.numbers()["detection"]["confirmed"]
    assert [found[key]["value"] for key in ("precision", "recall", "false_alarms")] == pytest.approx([1, 6 / 20, 0])
    assert published.numbers()["explanation"]["layers"] == "Stage2"
    assert b",Stage2," in data.written(Publication.TABLES)["answers"]


def test_the_paper_s_presets_and_version_1_files_keep_the_plain_display():
    designs = [preset("paper"), preset("paper-timed"), read_study_file("old.yaml", b"format_version: 1").design]
    assert {(each.task.background, each.teaches_nested) for each in designs} == {("grey", False)}
    assert "steered" not in preset("paper").sample.families
    new = read_study_file("new.yaml", b"name: New").design
    assert (new.task.background, new.teaches_nested) == ("chequered", True)
