import json
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.destinations import require_writable
from evalsite.cli.model_options import EXISTING, device_option, image_options, reading, spec_of, weights_options
from evalsite.cli.output import (
    decimal_option,
    json_option,
    print_json,
    print_reading,
    print_table,
    printable,
    progress,
    seed_option,
    warn,
)
from evalsite.cli.publishing import use_templates
from oracle.core.errors import InputError
from oracle.core.model_spec import TABLE_NETWORKS, TRAINABLE, ModelSpec
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.tables import read_file, split_list
from oracle.core.robustness.settings import ATTACKS, AttackSettings, parse_budget

if TYPE_CHECKING:
    from oracle.core.reporting.document import Document
    from oracle.engine.robustness.targets import Progress, Target

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".txt")
IMAGE_EPOCHS, TABLE_EPOCHS = 10, 30
OPTIONAL_FILES = ("model.safetensors", "pairs.zip", "hardening.html", "hardened.safetensors")
WEAKEST = "weakest"


@click.command("sars")
@click.argument("data", required=False, type=click.Path(path_type=Path))
@click.option("--model", help=f"As for `oracle`; or one to train first: {', '.join([*TRAINABLE, *TABLE_NETWORKS])}.")
@click.option("--attacks", type=click.Path(path_type=Path), help="Score another tool's attacks, from an npz file.")
@click.option("--attack", type=click.Choice(list(ATTACKS)), default="pgd")
@click.option("--epsilon", help="The budget, as a share of each feature's range.  [default: 8/255]")
@click.option("--steps", default=AttackSettings.steps)
@click.option("--repeats", default=AttackSettings.repeats, help="Random starts for PGD.")
@click.option("--inputs", default=AttackSettings.inputs, help="The most to attack, spread evenly over the groups.")
@click.option("--harden", help=f"Groups to harden, with commas between, or `{WEAKEST}`.")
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
@seed_option
@json_option
def command(data: Path | None, attacks: Path | None, out: Path | None, as_json: bool, **options: Any) -> None:
    """Score a model's robustness for each group, and optionally harden it.

    DATA is labelled images, as for `oracle`, or a table of numeric features with a label column.
    """
    from oracle.core.robustness.report import evaluation_document, hardening_document

    if (
        bool(attacks) == bool(data or options["model"])
        or bool(data) != bool(options["model"])
        or (attacks and options["harden"])
    ):
        raise InputError("Give DATA and --model, or else --attacks FILE.npz alone.")
    if out and data and out.resolve().is_relative_to(data.resolve()):
        raise InputError(f"--out lies inside {data}, so a later run would take its results for input.")
    require_writable(*(out / name for name in ("result.json", "report.html", "attacks.csv")) if out else ())
    if options["harden"] and not out:
        warn("Without --out, the hardened model is compared and then lost.")
    epsilon = parse_budget(options["epsilon"]) if options["epsilon"] else None
    settings = AttackSettings(
        epsilon=epsilon or AttackSettings.epsilon,
        **{name: options[name] for name in ("attack", "steps", "repeats", "inputs", "seed")},
    )

    written, warn_once = set(), cache(warn)

    def keep(name: str, content: bytes | None) -> None:
        if out and content:
            written.add(name)
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)

    result = (
        _attack(data, settings, options, keep, warn_once)
        if data
        else _score_file(attacks or Path(), epsilon, settings.seed, keep)
    )
    documents = {"report": evaluation_document(f"Robustness of {result.get('model') or result['data']}", result)}
    if "hardening" in result:
        documents["hardening"] = hardening_document(f"Hardening {result['model']}", result["hardening"])
    for document in documents.values():
        for caution in document.cautions:
            warn_once(caution)
    if out:
        keep("result.json", json.dumps(result, indent=1, allow_nan=False).encode())
        _write_reports(documents, keep)
        if stale := [name for name in OPTIONAL_FILES if name not in written and (out / name).exists()]:
            warn(f"{out} still holds files from an earlier run: {', '.join(stale)}.")
    if as_json:
        print_json(result)
        return
    for document in documents.values():
        click.echo(textwrap.fill(printable(document.finding), 100))
        print_table(document.tables[0])
        click.echo()


Keep = Callable[[str, bytes | None], None]


def _score_file(path: Path, epsilon: float | None, seed: int, keep: Keep) -> dict[str, Any]:
    from oracle.core.robustness.attacks_file import read_attacks
    from oracle.core.robustness.results import evaluation_of

    trial, warnings = read_attacks(str(path), read_file(path), epsilon, as_read := AsRead())
    print_reading(path, as_read)
    keep("attacks.csv", "".join(trial.csv()).encode())
    return evaluation_of(trial, seed, warnings=warnings, data=path.name, reading=as_read.as_json())


def _attack(
    data: Path, settings: AttackSettings, options: dict[str, Any], keep: Keep, warn_once: Callable[[str], None]
) -> dict[str, Any]:
    with _stages() as stage, _target(data, options, stage, keep) as (target, as_read):
        from oracle.engine.robustness.evaluation import evaluate
        from oracle.engine.robustness.hardening import harden

        about = {"model": spec_of(options).title, "data": data.resolve().name}
        print_reading(about["model"], target.model.as_read)
        found = evaluate(target, settings, stage, warn_once, **about)
        found.result.update(reading=as_read.as_json(), model_reading=target.model.as_read.as_json())
        keep("attacks.csv", "".join(found.trial.csv()).encode())
        keep("pairs.zip", found.pairs)
        keep("result.json", json.dumps(found.result, indent=1).encode())  # saved now, in case hardening fails
        if not options["harden"]:
            return found.result
        weakest = found.result["weakest"]
        if options["harden"] == WEAKEST and weakest["group"] is None:
            raise InputError(f"There is no weakest group to harden: {weakest['reason']}.")
        groups = [weakest["group"]] if options["harden"] == WEAKEST else split_list(options["harden"])
        hardened = harden(target, groups, settings, stage, epochs=options["epochs"], fresh=options["fresh"], **about)
        keep("hardened.safetensors", hardened.trained.weights)
        return found.result | {"hardening": hardened.result}


@contextmanager
def _target(data: Path, options: dict[str, Any], stage: "Progress", keep: Keep) -> Iterator[tuple["Target", AsRead]]:
    from oracle.core.robustness.features import read_features
    from oracle.core.robustness.groups import image_groups

    spec = spec_of(options)
    for_tables = spec.name in TABLE_NETWORKS or any(
        options[name] for name in ("label", "ranges", "fixed", "columns", "ignore")
    )
    with ExitStack() as stack:
        table = images = None
        if for_tables or (data.suffix.lower() in TABLE_ENDINGS and not _takes_images(spec)):
            ranges = options["ranges"] and (str(options["ranges"]), read_file(options["ranges"]))
            table = read_features(
                (str(data), read_file(data)),
                label=options["label"],
                group=options["group"],
                ranges=ranges,
                fixed=split_list(options["fixed"]),
                columns=split_list(options["columns"]),
                ignore=split_list(options["ignore"]),
                encoding=options["encoding"],
                decimal=options["decimal"] or "",
            )
            print_reading(data, table.as_read)
        else:
            images = stack.enter_context(reading(data, options))
        from oracle.engine.devices import pick_device
        from oracle.engine.models import loading, tables, training
        from oracle.engine.robustness import targets

        device = pick_device(options["device"])
        how = {"seed": options["seed"], "device": device, "on_progress": lambda *so_far: stage("Training", *so_far)}

        def trained(found: training.Trained) -> ModelSpec:
            keep("model.safetensors", found.weights)
            (path := Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.safetensors")).write_bytes(
                found.weights
            )
            return ModelSpec(weights=path)

        if table:
            if spec.name in TABLE_NETWORKS and not spec.weights:
                spec = trained(tables.train_on_table(spec.name, table, epochs=options["epochs"] or TABLE_EPOCHS, **how))
            yield (
                targets.table_target(tables.load_table_model(spec, table, allow_code=True), device, table),
                table.as_read,
            )
        elif images:
            names, labels, read = (
                [each.name for each in images.entries],
                [each.label for each in images.entries],
                images.read_at,
            )
            if options["group"] and not options["groups"]:
                raise InputError("For images, --group names a column of the table in --groups.")
            groups = None
            if file := options["groups"]:
                grouping = AsRead("a table of groups")
                groups = image_groups(
                    (str(file), read_file(file)), options["group"], names, options["encoding"], grouping
                )
                print_reading(file, grouping)
            if spec.name in TRAINABLE and not spec.weights:
                spec = trained(training.train(spec.name, labels, read, epochs=options["epochs"] or IMAGE_EPOCHS, **how))
            model = loading.load_classifier(spec, allow_code=True, size_hint=images.native_side())
            yield targets.image_target(model, device, names, labels, read, groups), images.as_read


def _takes_images(spec: ModelSpec) -> bool:
    """Return whether the model takes images rather than table features. A factory is assumed to take features.

    The model has to decide, because a CSV file can hold either pixels or features.
    """
    if not spec.weights or spec.is_factory:
        return not spec.is_factory
    from oracle.engine.models.weights import read_weights

    return "features" not in read_weights(spec.weights, spec.weights_key).about


@contextmanager
def _stages() -> Iterator["Progress"]:
    """Yield a progress callback that replaces the progress bar whenever the activity changes."""
    with ExitStack() as stack:
        bars: dict[str, Callable[[int, int], None]] = {}

        def report(activity: str, done: int, total: int) -> None:
            if activity not in bars:
                stack.close()
                bars.clear()
                bars[activity] = stack.enter_context(progress(activity))
            bars[activity](done, total)

        yield report


def _write_reports(documents: dict[str, "Document"], keep: Keep) -> None:
    use_templates()
    from django.template.loader import render_to_string

    for name, document in documents.items():
        keep(
            f"{name}.html",
            render_to_string("platform/document_file.html", {"document": document.for_a_page()}).encode(),
        )
        for chart in document.charts:
            keep(f"figures/{chart.name}.svg", chart.file("svg"))
