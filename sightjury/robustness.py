"""This module scores a model's adversarial robustness, for the library and for `sightjury sars`."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.tables import read_file, split_list
from oracle.core.robustness.attacks_file import read_attacks
from oracle.core.robustness.results import evaluation_of
from oracle.core.robustness.scoring import MEASURES
from oracle.core.robustness.settings import AttackSettings, parse_budget
from sightjury.feedback import Feedback
from sightjury.options import Model, ModelOptions, PathName, feedback_of, is_path, path_of, precision_of, spec_of
from sightjury.targets import TargetLoader
from sightjury.text import finding_as_text

if TYPE_CHECKING:
    from pandas import DataFrame

    from oracle.core.reporting.document import Document

WEAKEST = "weakest"
Keep = Callable[[str, bytes], None]


class SarsOptions(ModelOptions, total=False):
    group: str
    ranges: Any
    fixed: str | Sequence[str]
    columns: str | Sequence[str]
    ignore: str | Sequence[str]
    decimal: str | None


@dataclass(frozen=True, repr=False)
class Robustness:
    """These are the results of attacks on a model. A higher SARS means that it took larger changes to fool it."""

    sars: Estimate
    success_rate: Estimate
    weakest: str | None  # the group with the lowest SARS
    warnings: list[str]
    files: dict[str, bytes]  # such as attacks.csv and hardened.safetensors, by name
    _result: dict[str, Any]

    @property
    def groups(self) -> "DataFrame":
        """This table has each group's measures with their intervals, weakest first."""
        import pandas as pd

        from sightjury.frames import columns_of

        groups = self._result["groups"]
        rows = [columns_of(**{name: _estimate(each, name) for name in MEASURES}) for each in groups.values()]
        return pd.DataFrame(rows, pd.Index(list(groups), name="group"))

    @property
    def attacks(self) -> "DataFrame":
        from pandas import read_csv

        table = io.BytesIO(self.files["attacks.csv"])
        return read_csv(table, dtype={"input": str, "group": str}, keep_default_na=False, na_values=[""])

    def save(self, folder: PathName) -> Path:
        """Write `files` and result.json, and return the folder's path."""
        (path := path_of(folder)).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (path / name).write_bytes(content)
        return path

    def as_json(self) -> dict[str, Any]:
        """Return what `sightjury sars --json` prints. A hardening's comparison is under `hardening`."""
        return self._result

    @cached_property
    def documents(self) -> dict[str, "Document"]:
        """These are the `report` on the attacks and, if there was one, the report on the `hardening`."""
        from oracle.core.robustness.report import evaluation_document, hardening_document

        result = self._result
        found = {"report": evaluation_document(f"Robustness of {result.get('model') or result['data']}", result)}
        if "hardening" in result:
            found["hardening"] = hardening_document(f"Hardening {result['model']}", result["hardening"])
        return found

    def __repr__(self) -> str:
        return "\n\n".join(finding_as_text(each.finding, each.tables[:1]) for each in self.documents.values())

    def _repr_html_(self) -> str:
        from sightjury.display import document_as_html

        return "".join(map(document_as_html, self.documents.values()))


def sars(
    model: Model | None = None,
    images: Any = None,
    labels: Any = None,
    *,
    groups: Any = None,
    attack: str = "pgd",
    epsilon: float | str | None = None,
    steps: int = AttackSettings.steps,
    repeats: int = AttackSettings.repeats,
    inputs: int = AttackSettings.inputs,
    harden: str | Sequence[str] | None = None,
    fresh: bool = False,
    epochs: int | None = None,
    attacks: PathName | Mapping[str, Any] | None = None,
    seed: int = 0,
    **options: Unpack[SarsOptions],
) -> Robustness:
    """Attack a model, and score its robustness overall and for each group.

    Args:
        model: As for `audit`, but it must give gradients. For a table it takes (N, features), in the table's units.
        images: As for `audit`, or a table of features: a DataFrame, an (N, features) array or a file.
        labels: One true label for each input, or a table's label column. The default is the data's own.
        groups: One group for each input, or a table's column. The default is the classes.
        epsilon: The budget, as a share of each feature's range. The default is 8/255.
        harden: Groups to retrain a copy of the model for, or "weakest".
        attacks: Another tool's attacks, as an npz file or a dict of its arrays, in place of a model and data.
        **options: These and the remaining arguments mean what the flags of `sightjury sars` do.
    """
    feedback, files = feedback_of(options, SarsOptions.__annotations__, sars), dict[str, bytes]()

    def keep(name: str, content: bytes) -> None:
        files[name] = content
        feedback.made(name, content)

    with feedback.wording_errors():
        if (model is None) != (images is None) or (attacks is None) == (model is None) or (attacks and harden):
            raise InputError("Give data and a model, or else --attacks alone.")
        budget = parse_budget(epsilon) if isinstance(epsilon, str) else epsilon
        size = AttackSettings.epsilon if budget is None else budget
        settings = AttackSettings(attack, size, steps, repeats, inputs, seed, precision_of(options))
        if attacks is not None:
            result = _score(attacks, budget, seed, feedback, keep)
        else:
            with feedback.stages() as stage:
                given = {**options, "seed": seed, "epochs": epochs, "harden": harden, "fresh": fresh}
                loader = TargetLoader(model, spec_of(model, options), given, feedback, stage, keep)
                result = _attack(loader, images, labels, groups, settings)
    keep("result.json", json.dumps(result, indent=1, allow_nan=False).encode())
    for warning in result["warnings"]:
        feedback.warn(warning)
    score, success_rate = _estimate(result, "sars"), _estimate(result, "success_rate")
    return Robustness(score, success_rate, result["weakest"]["group"], result["warnings"], files, result)


def _score(attacks: Any, epsilon: float | None, seed: int, feedback: Feedback, keep: Keep) -> dict[str, Any]:
    if is_path(attacks):
        name, data = str(attacks), read_file(path_of(attacks))
    else:
        arrays = {
            key: np.asarray(each.detach().cpu() if hasattr(each, "detach") else each) for key, each in attacks.items()
        }
        plain: dict[str, Any] = {
            key: each.astype(str) if each.dtype == object else each for key, each in arrays.items()
        }
        np.savez(file := io.BytesIO(), **plain)
        name, data = "attacks", file.getvalue()
    trial, warnings = read_attacks(name, data, epsilon, as_read := AsRead())
    feedback.read(name, as_read)
    keep("attacks.csv", "".join(trial.csv()).encode())
    return evaluation_of(trial, seed, warnings=warnings, data=Path(name).name, reading=as_read.as_json())


def _attack(loader: TargetLoader, data: Any, labels: Any, groups: Any, settings: AttackSettings) -> dict[str, Any]:
    options, feedback = loader.options, loader.feedback
    with loader.open(data, labels, groups) as (target, as_read):
        from oracle.engine.robustness.evaluation import evaluate
        from oracle.engine.robustness.hardening import harden

        about = {
            "model": loader.spec.title,
            "data": path_of(data).resolve().name if is_path(data) else type(data).__name__,
        }
        feedback.read(about["model"], target.model.as_read)
        found = evaluate(target, settings, loader.stage, feedback.warn, **about)
        found.result.update(reading=as_read.as_json(), model_reading=target.model.as_read.as_json())
        loader.keep("attacks.csv", "".join(found.trial.csv()).encode())
        if found.pairs:
            loader.keep("pairs.zip", found.pairs)
        if not (chosen := options["harden"]):
            return found.result
        loader.keep("result.json", json.dumps(found.result, indent=1).encode())  # kept now, in case hardening fails
        weakest = found.result["weakest"]
        if chosen == WEAKEST and weakest["group"] is None:
            raise InputError(f"There is no weakest group to harden: {weakest['reason']}.")
        names = [weakest["group"]] if chosen == WEAKEST else split_list(chosen) if isinstance(chosen, str) else chosen
        epochs, fresh = options["epochs"], options["fresh"]
        hardened = harden(target, list(map(str, names)), settings, loader.stage, epochs=epochs, fresh=fresh, **about)
        loader.keep("hardened.safetensors", hardened.trained.weights)
        return found.result | {"hardening": hardened.result}


def _estimate(scores: dict[str, Any], name: str) -> Estimate:
    ci = scores["ci"][name]
    return Estimate(scores[name], ci and (ci[0], ci[1]), scores.get("reasons", {}).get(name, ""))
