from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.model_options import EXISTING, device_option, image_options, precision_option, weights_options
from evalsite.cli.output import Terminal, decimal_option, json_option, print_json, seed_option
from evalsite.cli.publishing import use_templates
from oracle.core.errors import InputError
from oracle.core.model_spec import TABLE_NETWORKS, TRAINABLE
from oracle.core.robustness.settings import ATTACKS, AttackSettings
from sightjury.folders import require_outside, require_writable

if TYPE_CHECKING:
    from oracle.core.reporting.document import Document

OPTIONAL_FILES = ("model.safetensors", "pairs.zip", "hardening.html", "hardened.safetensors")


@click.command("sars")
@click.argument("data", required=False, type=click.Path(path_type=Path))
@click.option("--model", help=f"As for `oracle`; or one to train first: {', '.join([*TRAINABLE, *TABLE_NETWORKS])}.")
@click.option("--attacks", type=click.Path(path_type=Path), help="Score another tool's attacks, from an npz file.")
@click.option(
    "--attack", type=click.Choice(list(ATTACKS)), default="pgd", help="The attack to run; cw is Carlini and Wagner's."
)
@click.option("--epsilon", help="The budget, as a share of each feature's range.  [default: 8/255]")
@click.option("--steps", default=AttackSettings.steps, help="Gradient steps of an iterative attack.")
@click.option("--repeats", default=AttackSettings.repeats, help="Random starts for PGD.")
@click.option("--inputs", default=AttackSettings.inputs, help="The most to attack, spread evenly over the groups.")
@click.option("--harden", help="Groups to harden, with commas between, or `weakest`.")
@click.option("--fresh", is_flag=True, help="Harden with attacks made anew at every training step, beyond the paper.")
@click.option("--epochs", type=click.IntRange(1, 1000), help="For training.  [default: 10, or 30 for a table]")
@click.option("--label", default="", help="A table's label column, if it is not called label, class or target.")
@click.option("--group", default="", help="The column to group by.  [default: group, or else the class]")
@click.option("--groups", type=EXISTING, help="For images: a table with a file column and the --group column.")
@click.option("--ranges", type=EXISTING, help="For a table: feature, low, high and perhaps fixed.")
@click.option("--fixed", default="", help="For a table: features that may not change, with commas between.")
@click.option("--columns", default="", help="For a table: the features, with commas between.  [default: all numbers]")
@click.option("--ignore", default="", help="For a table: columns to leave out, with commas between.")
@decimal_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for the reports and models.")
@weights_options
@image_options
@device_option
@precision_option
@seed_option
@json_option
def command(data: Path | None, attacks: Path | None, out: Path | None, as_json: bool, **options: Any) -> None:
    """Score a model's robustness for each group, and optionally harden it.

    DATA is labelled images, as for `oracle`, or a table of numeric features with a label column.
    """
    from sightjury.robustness import sars

    if (
        bool(attacks) == bool(data or options["model"])
        or bool(data) != bool(options["model"])
        or (attacks and options["harden"])
    ):
        raise InputError("Give DATA and --model, or else --attacks FILE.npz alone.")
    if out and data:
        require_outside(out, data)
    require_writable(*(out / name for name in ("result.json", "report.html", "attacks.csv")) if out else ())
    feedback = _Saving(out)
    if options["harden"] and not out:
        feedback.warn("Without --out, the hardened model is compared and then lost.")
    model, label, options["epsilon"] = options.pop("model"), options.pop("label"), options["epsilon"] or None
    found = sars(model, data, label or None, attacks=attacks, feedback=feedback, **options)
    for document in found.documents.values():
        for caution in document.cautions:
            feedback.warn(caution)
    if out:
        _write_reports(found.documents, feedback)
        if stale := [name for name in OPTIONAL_FILES if name not in feedback.written and (out / name).exists()]:
            feedback.warn(f"{out} still holds files from an earlier run: {', '.join(stale)}.")
    if as_json:
        print_json(found.as_json())
    else:
        click.echo(f"{found}\n")


class _Saving(Terminal):
    """This feedback writes each file as soon as it is made, so that a later failure does not lose it."""

    def __init__(self, out: Path | None) -> None:
        super().__init__()
        self._out, self.written = out, set[str]()

    def made(self, name: str, content: bytes) -> None:
        if self._out:
            self.written.add(name)
            (self._out / name).parent.mkdir(parents=True, exist_ok=True)
            (self._out / name).write_bytes(content)


def _write_reports(documents: dict[str, "Document"], feedback: _Saving) -> None:
    use_templates()
    from django.template.loader import render_to_string

    for name, document in documents.items():
        feedback.made(
            f"{name}.html",
            render_to_string("platform/document_file.html", {"document": document.for_a_page()}).encode(),
        )
        for chart in document.charts:
            feedback.made(f"figures/{chart.name}.svg", chart.file("svg"))
