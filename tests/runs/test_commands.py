import csv
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse

from oracle.core.imaging.images import decode_mask
from oracle.core.iou import iou
from oracle.models import Run
from tests.support.commands import python, run
from tests.support.files import digits, folder_of, pictures, png, zipped
from tests.support.networks import SMALL, small_weights
from tests.support.rows import a_queued_run, work

FIXED = (
    "pair source model family mutation parameters label mutated_label iou verdict image mutated_image mask mutated_mask"
)


@pytest.fixture
def oracle(tmp_path):
    images = folder_of(tmp_path / "in", pictures(4) | {"broken.jpg": b"?"})

    def call(*options, out="out", model="tests.support.networks:tiny"):
        return run(
            "oracle", images, "--model", model, "--out", tmp_path / out, "--mutations", "blur,rotation", *options
        )

    return call


def rows_in(folder):
    with (folder / "pairs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def files_in(folder):
    return {str(path.relative_to(folder.parent)): path.read_bytes() for path in folder.rglob("*.*")}


def test_oracle_writes_its_table_files_and_report(oracle, tmp_path):
    result, out = oracle("--json"), tmp_path / "out"
    assert (json.loads(result.stdout)["pairs"], "Skipped broken.jpg" in result.stderr) == (8, True)
    for row in rows_in(out):
        assert list(row)[:14] == FIXED.split()
        assert float(row["iou"]) == iou(
            *(decode_mask((out / row[name]).read_bytes()) for name in ("mask", "mutated_mask"))
        )
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "Uncalibrated" in report
    assert report.count('src="data:image/jpeg') == report.count("src=") == 24
    assert "href=" not in report


def test_a_second_run_replaces_the_first_but_never_other_files(oracle, tmp_path):
    oracle()
    oracle("--pairs", 2)
    assert len(rows_in(tmp_path / "out")) == len(list(tmp_path.glob("out/images/pair-*"))) == 2
    folder_of(tmp_path / "mine", {"pairs.csv": b"precious"})
    assert oracle(out="mine").exit_code == 2
    assert (tmp_path / "mine/pairs.csv").read_bytes() == b"precious"


@pytest.mark.parametrize(("threshold", "code"), [(0, 0), (1, 1)])
def test_fail_above_sets_the_exit_code(oracle, threshold, code):
    assert oracle("--threshold", threshold, "--fail-above", 0.5).exit_code == code


def test_a_quota_stops_the_run_early(oracle):
    found = json.loads(oracle("--quota", 3, "--bins", "0-1", "--pairs", 500, "--json").stdout)
    assert (found["pairs"], found["quota"]["full"]) == (8, True)


def test_the_report_sets_an_earlier_run_beside_this_one(oracle, tmp_path):
    oracle(out="first")
    for earlier in ("first", "out"):  # the second is the very run that this one replaces
        oracle("--compare", tmp_path / earlier)
        assert "On 8 shared pairs" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    result = oracle("--compare", tmp_path / "first", "--recipe", "smooth")
    assert (result.exit_code, "made in different ways" in result.stderr) == (0, True)
    assert "shared pairs" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--mutations", "blurr"], "Did you mean 'blur'"),
        (["--pairs", 0], "number of pairs"),
        (["--quota", 5], "needs a budget"),
        (["--hunt", 4, "--fail-above", 0.1], "no defect rate"),
        (["--device", "abacus"], "'abacus' cannot be used"),
        (["--size", 64], "does not run on a 64 × 64 image"),
        (["--mean", "124,116,104"], "divide"),
        (["--model", "no.such.module:net"], "No module named"),
        (["--model", "resnet18:missing.pt"], "missing.pt cannot be read"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(oracle, tmp_path, options, message):
    result = oracle(*options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.django_db
def test_the_site_makes_the_same_pairs_and_imports_the_folder(oracle, researcher, tmp_path):
    weights = folder_of(tmp_path, {"w.safetensors": small_weights()}) / "w.safetensors"
    oracle("--size", 32, model=f"{SMALL}:{weights}")
    made = a_queued_run()
    researcher.post(reverse("run-import"), {"archive": Upload("run.zip", zipped(files_in(tmp_path / "out")))})
    work()
    imported = Run.objects.get(name="run (2)")
    columns = "number", "original__name", "parameters", "label", "iou", "verdict", "dp", "mutated_mask", "drawn_mask"
    assert list(imported.pairs.order_by("number").values_list(*columns)) == list(
        made.pairs.order_by("number").values_list(*columns)
    )
    assert (imported.job.state, imported.controls) == ("done", Run.objects.get(pk=made.pk).controls)


@pytest.mark.slow
@pytest.mark.django_db
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda files: files.pop("out/run.json"), "run.json is not in the zip"),
        (lambda files: files.update({"out/run.json": b'{"format_version": 99}'}), "newer Sightjury"),
        (lambda files: files.pop("out/images/pair-000002.png"), "row 3: images/pair-000002.png is not in the zip"),
        (lambda files: files.update({"out/images/pair-000002.png": png(0, 16)}), "pair 2 differ in size"),
    ],
)
def test_a_damaged_folder_is_not_imported_in_silence(oracle, researcher, tmp_path, damage, message):
    oracle()
    damage(files := files_in(tmp_path / "out"))
    page = researcher.post(reverse("run-import"), {"archive": Upload("run.zip", zipped(files))})
    work()
    assert message in (researcher.get(page.url) if page.status_code == 302 else page).text


@pytest.mark.slow
def test_a_trained_model_goes_straight_into_oracle_and_faithfulness(tmp_path):
    data, model = folder_of(tmp_path / "in", {"d.npz": digits(300)}), tmp_path / "m.safetensors"
    assert (
        json.loads(run("train", data, "--model", "lenet5", "--out", model, "--json").stdout)["accuracy"]["value"] > 0.6
    )
    found = json.loads(run("oracle", data, "--model", model, "--out", tmp_path / "o", "--pairs", 11, "--json").stdout)
    assert list(found["by_family"]) == ["pixel", "affine", "adversarial"]
    checks = json.loads(
        run("faithfulness", data, "--model", model, "--recipe", "verified", "--limit", 30, "--json").stdout
    )
    assert checks["keep"] > 0.9 > checks["control_keep"]
    assert 0 < checks["area"] < 1


@pytest.mark.slow
def test_a_model_that_cannot_be_downloaded_gives_the_way_out(tmp_path):
    arguments = [
        "oracle",
        str(folder_of(tmp_path / "in", pictures(1))),
        "--model",
        "resnet18.a1_in1k",
        "--out",
        str(tmp_path / "o"),
    ]
    result = python(f"from evalsite.cli import main; main({arguments})", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "timm/resnet18.a1_in1k" in result.stderr
    assert "give it in --weights" in result.stderr


def test_a_calibration_file_gives_a_run_its_verdicts_unless_its_masks_differ(oracle, tmp_path):
    answers = "".join(f"{n},{r},{'yes' if n + 2 * r > 32 else 'no'},{n / 40}\n" for n in range(40) for r in range(3))
    (ratings := tmp_path / "r.csv").write_text("item,rater,label,iou\n" + answers)
    file = tmp_path / "calibration.json"
    assert "--recipe" in run("calibrate", ratings, "--save", file).stderr
    made = json.loads(run("calibrate", ratings, "--save", file, "--recipe", "paper", "--json").stdout)
    found, threshold = (
        json.loads(oracle("--calibration", file, "--json").stdout),
        made["thresholds"]["different"]["value"],
    )
    assert (found["threshold"], found["threshold_is_calibrated"]) == (threshold, True)
    kept = [row for row in rows_in(tmp_path / "out") if row["verdict"] != "label_changed"]
    assert [row["verdict"] == "hidden_defect" for row in kept] == [float(row["iou"]) < threshold for row in kept]
    assert found["calibrated_defect_rate"]["ci"][1] >= found["hidden_defect_rate"]["ci"][1]
    assert "Human-calibrated defect rate" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for options, cause in (
        (["--recipe", "smooth"], "does not carry over"),
        (["--threshold", "0.2"], "leave --threshold out"),
    ):
        refused = oracle("--calibration", file, *options, out="other")
        assert (refused.exit_code, cause in refused.stderr, (tmp_path / "other").exists()) == (2, True, False)
    for text, cause in (("[]", "no calibration file"), (json.dumps(made | {"format_version": 2}), "newer Sightjury")):
        file.write_text(text)
        assert cause in oracle("--calibration", file).stderr


def test_the_precision_is_recorded_shown_and_kept_on_resuming(oracle, tmp_path):
    oracle(out="full")
    oracle("--precision", "bfloat16")
    stored = [json.loads((tmp_path / name / "run.json").read_text())["settings"] for name in ("full", "out")]
    assert [each["precision"] for each in stored] == ["float32", "bfloat16"]
    assert "<dd>bfloat16</dd>" in (tmp_path / "out" / "report.html").read_text()
    assert rows_in(tmp_path / "full") != rows_in(tmp_path / "out")
    assert "has precision bfloat16, and not float32" in oracle("--resume").stderr
