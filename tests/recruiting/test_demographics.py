import csv
import io
import json
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from studies.models import Rater
from studies.rating import exclusion, joining
from studies.recruiting.prolific.demographics import read_demographics
from studies.results.rater_groups import SMALLEST_GROUP, WITHHELD, groups_to_show
from tests.support.api import call, get
from tests.support.commands import run
from tests.support.prolific_studies import published, take_part

EXPORT = (
    "Submission id,Participant id,Status,Age,Sex,Ethnicity simplified,Language,Country of residence,Student status\n"
    's1,AA,APPROVED,24,Female,Mixed,English,"Korea, South",DATA_EXPIRED\n'
    "s2,bb,RETURNED,Withheld,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED\n"
    "s3,cc,APPROVED,65,Prefer not to say,,Zulu,Côte d'Ivoire,No\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_gives_age_bands_and_leaves_out_what_prolific_withholds(encoding):
    assert read_demographics(EXPORT.encode(encoding)) == {
        "aa": {
            "age": "18 to 24",
            "sex": "Female",
            "ethnicity": "Mixed",
            "language": "English",
            "residence": "Korea, South",
        },
        "bb": {},
        "cc": {"age": "65 or over", "language": "Zulu", "residence": "Côte d'Ivoire", "student": "No"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Participant id,Status\naa,APPROVED\n", "no column called 'Age'"),
        ("Who,Age,Sex\naa,20,Male\n", "no column called 'Participant id'"),
        ("", "empty"),
    ],
)
def test_an_export_of_another_shape_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_demographics(text.encode())


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [
        ({"F": 5, "M": 5}, "FM"),
        ({"F": 12, "M": 4}, ""),  # or the four would be known to be men
        ({"F": 12, "M": 1, "": 4}, "F"),
        ({"F": 6, "M": 5, "": 1}, "FM"),
        ({"A": 9, "B": 5, "C": 1}, "A"),
    ],
)
def test_small_groups_are_withheld_with_any_that_would_give_them_away(sizes, shown):
    assert groups_to_show(Counter(sizes).elements()) == set(shown)


@given(st.lists(st.sampled_from(["", "a", "b", "c", "d"]), max_size=40))
def test_nobody_whose_trait_is_known_is_in_a_group_of_fewer_than_five(values):
    shown = groups_to_show(values)
    labels = [value if value in shown else WITHHELD for value in values]
    sizes = [labels.count(label) for label, value in zip(labels, values, strict=True) if value]
    assert min(sizes, default=SMALLEST_GROUP) >= min(SMALLEST_GROUP, len(values))


@pytest.mark.slow
@pytest.mark.on_services
def test_the_report_groups_raters_under_pseudonyms_and_its_archive_recomputes(prolific, admin, reader, tmp_path):
    study = published(5, raters_per_pair=14)
    people = ["23,Female,Kenya"] * 6 + ["41,Male,Peru"] * 6 + ["77,Male,Tuvalu", "30,Other,Nauru"]
    for number, traits in enumerate(people):
        last = take_part(prolific, study, f"person{number}")
        prolific.of(f"person{number}")["traits"] = traits
    exclusion.overrule(last, "exclude", "A test", None)
    path = f"studies/{study.pk}"
    assert "no demographics" in get(admin, f"{path}/report/?by=sex", status=400)["detail"]
    assert call(admin, "post", f"{path}/prolific/demographics/") == {"raters": 14}

    def answers(trait):
        groups = get(reader, f"{path}/report/?by={trait}")["groups"]
        return {name: each["agreement"]["ratings"] for name, each in groups[f"rater {trait}"].items()}

    assert answers("sex") == {"Female": 30, "Male": 35}
    assert answers("age") == {"35 to 44": 30, WITHHELD: 35}
    assert "Female (6), Male (7)" in reader.get(f"/{path}/report/?by=sex").text

    archive = zipfile.ZipFile(io.BytesIO(data := get(admin, f"{path}/files/report.zip?by=residence").getvalue()))
    texts = b"".join(archive.read(name) for name in archive.namelist())
    texts += get(admin, f"{path}/files/data.json").getvalue() + json.dumps(get(admin, f"{path}/raters/")).encode()
    assert [word for word in (b"Peru", b"Kenya", b"Tuvalu", b"Nauru", b"Female", b"person1") if word in texts] == [
        b"Peru"
    ]
    rows = csv.DictReader(io.StringIO(archive.read("data/answers.csv").decode("utf-8-sig")))
    assert {row["rater country of residence"] for row in rows if row["rater"] == "R014"} == {WITHHELD}
    (tmp_path / "report.zip").write_bytes(data)
    assert run("recompute", tmp_path / "report.zip").exit_code == 0

    joining.withdraw(last)
    assert call(admin, "post", f"{path}/prolific/demographics/") == {"raters": 13}
    assert Rater.objects.get(pk=last.pk).demographics is None
