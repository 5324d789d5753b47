import json

import numpy as np
import pandas as pd
import pytest

import sightjury
from oracle.core.audits.moves import place_of
from oracle.core.readers.image_set import open_images
from tests.support.commands import run
from tests.support.drawn_runs import CENTRE, CORNER, blur_fails, box, drawn_run
from tests.support.files import csv_file, folder_of, pictures
from tests.support.spots import NAMES, SpotNet, spot_images

pytestmark = pytest.mark.filterwarnings("error::sightjury.SightjuryWarning")


def test_the_planted_slice_and_the_planted_place_come_first(tmp_path):
    def columns(source):
        return {"site": "north" if source < 12 else "south", "shift": "abc"[source % 3], "serial": f"s{source}"}

    folder = drawn_run(tmp_path / "run", lambda source, _: "defect" if source < 12 else "fine", 40, columns)
    found = json.loads(run("diagnose", folder, "--json").stdout)
    assert [(each["slice"], each["measure"]) for each in found["standouts"]] == [
        ("north", "confirmed_defect_rate"),
        ("dog", "accuracy"),
        ("north", "iou"),
    ]
    assert [(each["from"], each["to"], each["defects"]) for each in found["moves"]] == [
        ("the top left corner", "the centre", 24)
    ]
    assert list(found["slices"]) == ["mutation", "class", "prediction", "site", "shift"]
    wrong = found["slices"]["prediction"]["wrong"]
    assert (wrong["images"], wrong["figures"]["confirmed_defect_rate"]["value"]) == (8, 3 / 8)
    assert found["confirmed_defect_rate"] == sightjury.load_run(folder).confirmed_defect_rate.as_json()
    assert len(sightjury.diagnose(folder).by("Serial")) == 40


@pytest.mark.parametrize(
    ("region", "place"),
    [
        (box(25, 26, 32, 32), "the bottom right corner"),
        (box(0, 29, 32, 32), "the bottom edge"),
        (box(0, 12, 5, 20), "the left edge"),
        (~box(3, 3, 29, 29), "the border"),
        (box(6, 4, 24, 28), "the centre"),
        (np.indices((32, 32)).sum(0) % 2 == 0, "scattered places"),
    ],
)
def test_a_region_is_named_by_its_place(region, place):
    assert place_of(region) == place


def test_objects_show_the_decisions_that_are_wrong_in_both_images(tmp_path):
    folder = drawn_run(tmp_path / "run", lambda source, _: ("stuck", "defect", "fine", "fine")[source % 4])
    found = sightjury.diagnose(folder, objects=[CENTRE] * 20)
    objects = found.objects
    assert (objects.both_on, objects.moved_on, objects.moved_off, objects.both_off, objects.unseen) == (
        20,
        10,
        0,
        10,
        10,
    )
    assert (objects.on_object.value, objects.off_object_rate.value) == (0.5, 0.25)
    assert objects.object_area == pytest.approx(CENTRE.mean(), abs=1e-6)
    assert found.moves[["from", "to"]].values.tolist() == [["the top left corner, off the object", "the object"]]
    assert "In 10 consistent pairs, both decisions lie off the object" in found.finding
    with pytest.raises(sightjury.InputError, match="21 masks for 20 images"):
        sightjury.diagnose(folder, objects=[CORNER] * 21)


def test_a_large_decision_around_a_small_object_is_on_it(tmp_path):
    found = sightjury.diagnose(drawn_run(tmp_path / "run"), objects=[box(14, 14, 18, 18)] * 20).objects
    assert (found.on_object.value, found.both_off) == (pytest.approx(16 / 196, abs=1e-6), 0)


def test_more_columns_come_by_name_or_by_position(tmp_path):
    folder, sites = drawn_run(tmp_path / "run", blur_fails(5)), ["a"] * 5 + ["b"] * 15
    (table := tmp_path / "more.csv").write_bytes(csv_file(reversed(list(enumerate(sites))), ["image_id", "site"], ";"))
    for given in (table, pd.DataFrame({"site": sites}), {"file": [f"{at}.png" for at in range(20)], "site": sites}):
        assert sightjury.diagnose(folder, table=given).by("site")["confirmed_defect_rate"].tolist() == [0.5, 0]
    table.write_text("file,site\nother.png,a\n")
    assert "describes no image of the run" in run("diagnose", folder, "--table", table).stderr


@pytest.mark.parametrize(
    ("tables", "columns"),
    [
        ({"l.csv": ",file,label,Site\n0,0.png,a,x\n1,1.png,,'=y"}, [{"Site": "x"}, {"Site": "=y"}]),
        ({"metadata.jsonl": '{"file_name": "0.png", "label": 1, "age": 7}'}, [{"age": "7"}, {}]),
        ({"l.csv": "file,label\n0.png,a", "more.csv": "file,site\n0.png,x\n1.png,y\n1.png,z"}, [{"site": "x"}, {}]),
    ],
)
def test_a_tables_other_columns_are_kept(tmp_path, tables, columns):
    with open_images(
        folder_of(tmp_path, pictures(2) | {name: text.encode() for name, text in tables.items()})
    ) as found:
        assert [entry.columns for entry in found.entries] == columns


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Even unrelated masks")
def test_a_real_models_decisions_lie_on_the_spots_that_it_reads():
    images, labels, spots = spot_images()
    labels[0] = 1
    audited = sightjury.audit(
        SpotNet(), list(zip(images, labels, strict=True)), mutations=["translation"], classes=NAMES
    )
    on, off = (sightjury.diagnose(audited, objects=each) for each in (spots, spots.flip(-1)))
    assert (on.objects.both_on, off.objects.both_off) == (6, 6)
    assert on.by("prediction")["images"].to_dict() == {"right": 5, "wrong": 1}
