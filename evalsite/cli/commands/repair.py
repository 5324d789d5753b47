from pathlib import Path
from typing import Any

import click

from evalsite.cli.model_options import mask_choices, model_options, shared_options
from evalsite.cli.output import print_json, print_rows
from evalsite.cli.publishing import OUT, print_document, require_exportable, write_export
from oracle.core.audits.repair_settings import AUDITED, SUSPECTED
from oracle.core.errors import InputError
from oracle.core.model_spec import split_model_argument
from sightjury.choices import calibration_of
from sightjury.folders import require_weights_file

FILE, SHARE = click.Path(dir_okay=False, path_type=Path), click.FloatRange(0, 1)
PASSED_ON = ("mutations", "unseen", "clean", "strength", "epochs", "learning_rate", "audited", "seed", "threshold")


@click.command("repair")
@model_options
@click.option("--out", type=FILE, required=True, help="A .safetensors file for the repaired weights.")
@click.option("--baseline-out", type=FILE, help="Another for the weights that plain augmentation gives.")
@click.option("--report", "reports", **OUT)
@click.option("--mutations", help=f"Those to try; the failing ones are trained on. [default: {', '.join(SUSPECTED)}]")
@click.option("--unseen", default="", help="Mutations to test on but not to train on.  [default: three corruptions]")
@click.option(
    "--clean", type=click.Path(path_type=Path), help="Other labelled images, without the shortcut, for accuracy."
)
@click.option("--strength", type=(SHARE, SHARE), default=(0.0, 1.0), metavar="LOW HIGH", help="The range to draw from.")
@click.option(
    "--epochs", type=int, help="For fine-tuning. [default: about 300 steps for a small network, or else 3 epochs]"
)
@click.option(
    "--learning-rate", type=float, help="For fine-tuning. [default: by the network's size and the images in a class]"
)
@click.option("--audited", type=int, default=AUDITED, help="The most held-out images to make pairs of.")
@click.option("--threshold", type=SHARE, help="As for `sightjury oracle`. [default: the recipe's]")
@click.option("--calibration", type=click.Path(path_type=Path), help="A file that sets the threshold and the masks.")
def command(out: Path, baseline_out: Path | None, reports: tuple[Path, ...], **options: Any) -> None:
    """Fine-tune a copy of a model so that its evidence stays put, and audit it on held-out images.

    IMAGES is what `sightjury oracle` takes, best with labels. Plain augmentation is trained beside it, as a baseline.
    """
    from sightjury.repairing import repair

    old = options["weights"] or split_model_argument(options["model"])[1]
    written = [path.resolve() for path in (old and Path(old), out, baseline_out) if path]
    if len(set(written)) < len(written):
        raise InputError("The old weights, --out and --baseline-out must be different files, so that none is lost.")
    for path in filter(None, (out, baseline_out)):
        require_weights_file(path)
    require_exportable(reports)
    calibration = calibration_of(options["calibration"])
    arguments = (
        {name: options[name] for name in PASSED_ON} | mask_choices(options, calibration) | shared_options(options)
    )
    arguments["calibration"] = calibration
    found = repair(options["model"], options["images"], **arguments)
    found.save(out)
    if baseline_out:
        found.save(baseline_out, baseline=True)
    for path in reports:
        write_export(found.exporter, path)
    if options["as_json"]:
        print_json(found.as_json() | {"weights": str(out)})
        return
    print_document(found.document, ("trained", "unseen", "second-method", "accuracy"))
    print_rows({"Repaired weights": out})
