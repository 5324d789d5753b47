"""Every result shows something readable in a terminal and in a notebook, where a user's text stays text."""

import json
import re
import warnings
from html import unescape

import numpy as np
import pytest
from IPython.lib.pretty import pretty
from safetensors.torch import save

import sightjury
from tests.support.commands import run as command
from tests.support.spots import SpotNet, move_the_spot, spot_images

MARKUP = "<b>\x1b[31m$x$"  # would be bold in a notebook, red in a terminal, and mathematics in Jupyter
CLASSES = [MARKUP, "green", "blue"]
IOUS = np.linspace(0, 1, 40)
RATED = {
    "item": np.repeat(np.arange(40), 3),
    "rater": np.tile(["a", "b", "c"], 40),
    "label": np.where(np.repeat(IOUS, 3) + np.tile([-0.1, 0, 0.1], 40) > 0.5, "yes", "no"),
}


@pytest.fixture(autouse=True)
def _doubts_are_expected(_unexpected_warnings_fail):
    warnings.simplefilter("ignore", sightjury.SightjuryWarning)
    warnings.filterwarnings("ignore", "Glyph 27")


def audited(**options):
    images = spot_images()[0]
    return sightjury.audit(SpotNet(), images, mutations=[move_the_spot], classes=CLASSES, controls=0, **options)


def loaded(folder):
    """Opens a run whose model has markup for a name, as a file of weights can."""
    about = audited(out=folder).folder / "run.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"model": MARKUP}))
    return sightjury.load_run(folder)


def repaired(folder):
    (weights := folder / f"{MARKUP}.safetensors").write_bytes(save(SpotNet().state_dict()))
    options = {"weights": weights, "mutations": [move_the_spot], "unseen": "jpeg", "epochs": 1, "audited": 4}
    return sightjury.repair("tests.support.spots:SpotNet", spot_images(44)[0], **options)


def attacked(**options):
    images, labels, _ = spot_images(30)
    return sightjury.sars(SpotNet(), images, labels, attack="fgsm", epsilon=0.5, classes=CLASSES, **options)


def words_in(html):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL)).split())


RESULTS = {
    "audit": lambda _: audited(),
    "load_run": loaded,
    "diagnose": lambda folder: sightjury.diagnose(loaded(folder)),
    "compare": lambda folder: sightjury.compare(audited(), loaded(folder)),
    "repair": repaired,
    "decide": lambda _: sightjury.decide(SpotNet(), spot_images()[0], classes=CLASSES),
    "sars": lambda _: attacked(),
    "agreement": lambda _: sightjury.agreement(RATED | {"label": np.where(RATED["label"] == "no", MARKUP, "other")}),
    "calibrate": lambda _: sightjury.calibrate(RATED | {MARKUP: np.repeat(IOUS, 3)}, metric=MARKUP),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in sightjury.__all__ if name.islower()])
def test_a_result_shows_no_fields_and_keeps_names_as_text(tmp_path, name):
    result = RESULTS[name](tmp_path)
    text, html = repr(result), result._repr_html_()
    assert not re.search(r"\w\(\w+=|\x1b", text)
    assert "&lt;b&gt;" in html
    assert MARKUP not in html
    assert "mathjax_ignore" in html


@pytest.mark.parametrize(
    ("name", "title"),
    [("agreement", "Agreement between raters"), ("calibrate", "Values of iou at which the answers change")],
)
def test_ratings_show_what_their_command_prints(tmp_path, name, title):
    rows = zip(*RATED.values(), np.repeat(IOUS, 3), strict=True)
    (file := tmp_path / "ratings.csv").write_text(
        "item,rater,label,iou,simulated\n" + "".join(f"{','.join(map(str, row))},yes\n" for row in rows)
    )
    result, printed = getattr(sightjury, name)(file), command(name, file).stdout.partition("\n\n")[0]
    assert "simulated" in printed
    assert repr(result) == f"{title}\n{printed}"
    assert words_in(result._repr_html_()) == " ".join(repr(result).split())


def test_an_agreement_names_the_argument_and_its_command_the_flag(tmp_path):
    (file := tmp_path / "ratings.csv").write_text(
        "item,rater,label\n1,a,cat\n1,b,cat\n2,a,dog\n2,b,dog\n3,a,cat\n3,b,owl\n"
    )
    shown = repr(sightjury.agreement(file))
    assert re.search(r"Cohen's kappa +0\.500", shown)  # 2/3 agree, and 1/3 would by chance
    assert "with `categories`" in shown
    assert "with --categories" in command("agreement", file).stdout


def test_decisions_show_their_first_images():
    found = sightjury.decide(SpotNet(), spot_images(12)[0], classes=["red", "green", "blue"])
    title, _, *rows, note = repr(found).splitlines()
    assert (title, len(rows)) == ("Decisions on 12 images", 10)
    assert rows[1].split() == ["#1", "green", f"{found.confidences[1]:.1%}", f"{found.masks[1].sum() / 48**2:.1%}"]
    assert note == "These are the first 10. The masks' method is “layers”."
    assert found._repr_html_().count('src="data:image/jpeg') == 10


@pytest.mark.slow
def test_a_hardening_is_shown_with_its_evaluation():
    found = attacked(harden="green", epochs=1)
    for shown in (" ".join(repr(found).split()), words_in(found._repr_html_())):
        assert "Groups, weakest first" in shown
        assert "successful attacks on “green” were added to the training data" in shown


@pytest.mark.slow
def test_the_parts_of_a_result_are_readable_too():
    assert str(sightjury.Estimate(1 / 3, (0.1, 0.75))) == "0.333  (95% interval 0.1 to 0.75)"
    change = sightjury.compare(audited(), audited()).label_changes
    assert pretty(change) == str(change)
    assert str(change).splitlines()[::3] == [f"before: {change.before}", "p: 1"]
