import io

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from PIL import Image

from oracle.core.errors import InputError
from oracle.core.imaging.images import encode_png
from oracle.core.readers.archives import Member
from studies.design.outside_pairs import read_outside_pairs
from studies.models import PairSet, Study
from studies.rating import joining
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from tests.support.files import png, saved, zipped
from tests.support.rows import a_design, answer_all, work

TABLE = "pair,image,mutated_image,mask,mutated_mask,Noise level,note\nA,a.png,b.png,m.png,n.png,0.5,fine\n"
WHOLE, HALF = (np.arange(1024).reshape(32, 32) < count for count in (512, 256))
FILES = {"a.png": png(0), "b.png": png(1), "m.png": encode_png(WHOLE), "n.png": encode_png(HALF)}


def read(files):
    kept = {}
    members = [Member(name, len(data), lambda data=data: io.BytesIO(data)) for name, data in files.items()]
    return read_outside_pairs(members, lambda data: kept.setdefault(data, data), kept.get)


def test_numeric_columns_become_metrics_and_masks_give_the_iou():
    found = read(FILES | {"pairs.csv": TABLE.encode(), "README.txt": b"Made by hand"})
    assert [row.numbers for row in found.rows] == [{"noise_level": 0.5, "iou": 0.5}]
    assert found.warnings == ["The column 'note' holds text, so it cannot be a metric."]


@pytest.mark.parametrize(
    "files",
    [
        FILES | {"t.csv": ("My pairs\n\n" + TABLE.replace(",", ";").replace("0.5", "0,5").upper()).encode("utf-16")},
        FILES | {"t.csv": TABLE.replace("a.png", "C:\\work\\a.png").replace("b.png", "./out/b.png").encode()},
        {"all.zip": zipped({f"x/{name}": data for name, data in (FILES | {"t.csv": TABLE.encode()}).items()})},
        {"t.csv": TABLE.encode(), "all.zip": zipped({f"images/{name}": data for name, data in FILES.items()})},
        FILES | {"t.csv": TABLE.encode(), "n.png": saved(Image.fromarray(HALF.astype(np.uint8)), "PNG")},
        FILES | {"t.csv": TABLE.encode(), "n.png": saved(Image.fromarray(HALF.astype(np.uint16)), "PNG")},
        FILES | {"t.csv": TABLE.encode(), "n.png": saved(Image.fromarray(HALF).convert("L"), "JPEG")},
        FILES
        | {
            "t.csv": TABLE.encode(),
            "n.png": saved(Image.fromarray(np.dstack([HALF * 0, HALF * 255]).astype("u1")), "PNG"),
        },
    ],
    ids=["European", "other folders", "zip", "table beside zip", "0 and 1", "16-bit", "JPEG", "transparent"],
)
def test_pairs_as_people_save_them_read_like_clean_ones(files):
    [clean], [row] = read(FILES | {"t.csv": TABLE.encode()}).rows, read(files).rows
    assert (row.files, row.numbers) == (clean.files, clean.numbers)


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        (TABLE.replace("b.png", "c.png"), {}, "row 2: c.png is not among the files"),
        (TABLE.replace("n.png", ""), {}, "row 2: it needs both mask and mutated_mask"),
        (TABLE.replace("a.png", "x/a.png").replace("b.png", "y/a.png"), {}, "row 2: .*same name as a file in another"),
        (TABLE + TABLE.splitlines()[1], {}, "row 3: the pair 'A' is in row 2 too"),
        (TABLE.replace("mutated_image", "after"), {}, "no column called 'mutated_image'"),
        (TABLE.replace("Noise level", "iou").replace("0.5", "50"), {}, "row 2: iou is 50"),
        ("image,mutated,x\na.png,b.png,1\na.png,b.png,2\na.png,b.png,3o", {}, "row 4: x is '3o'"),
        (TABLE, {"b.png": b"text"}, "row 2: b.png cannot be read"),
        (TABLE, {"n.png": encode_png(HALF[:16])}, "row 2: its images and masks differ in size"),
        (TABLE, {"u.csv": TABLE.encode()}, "Both t.csv and u.csv"),
    ],
)
def test_a_fault_is_named_with_its_row(table, more, message):
    with pytest.raises(InputError, match=message):
        read(FILES | {"t.csv": table.encode()} | more)


@pytest.mark.django_db
@pytest.mark.parametrize("roles", ["mask,mutated_mask", "decision,mutated_decision"])
def test_uploaded_pairs_can_be_rated_against_their_own_column(researcher, client, roles):
    table = f"image,mutated_image,{roles},Noise level\n" + "".join(f"a.png,b.png,m.png,n.png,{n}\n" for n in range(9))
    uploads = [SimpleUploadedFile(name, data) for name, data in (FILES | {"mine.csv": table.encode()}).items()]
    url = researcher.post(reverse("pair-set-new"), {"uploads": uploads}).url
    work()
    pair_set = PairSet.objects.get(name="mine")
    assert "9 pairs" in researcher.get(url).text
    with pytest.raises(InputError, match=r"no metric called 'noise'\. It has: noise_level"):
        save_draft(Study(), a_design(metric="noise"), pair_sets=[pair_set])
    study = save_draft(Study(), a_design(metric="Noise Level", practice_trials=2), pair_sets=[pair_set])
    lifecycle.move(study, Study.State.OPEN)
    rater = joining.join(study)
    pictures = [f"{rater.get_absolute_url()}{number}/pictures/" for number in range(1, 11)]
    assert {client.get(url).status_code for url in pictures} == {200}
    assert answer_all(rater).ending == "completed"
    assert sorted(study.items.values_list("value", flat=True)) == list(range(9))
    assert "used by the study" in researcher.post(reverse("pair-set-delete", args=[pair_set.pk])).text
