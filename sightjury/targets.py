"""This module loads what a robustness evaluation attacks: a model, with its images or its table of features."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracle.core.errors import InputError
from oracle.core.model_spec import TABLE_NETWORKS, TRAINABLE, WHOLE_MODEL_ENDINGS, ModelSpec
from oracle.core.readers.as_read import AsRead
from oracle.core.robustness.features import Features, read_features
from oracle.core.robustness.groups import image_groups
from sightjury.feedback import Feedback
from sightjury.options import device_of, is_path, named_file, names_of, path_of, precision_of, with_gradients
from sightjury.subjects import classifier_for, opened, with_labels

if TYPE_CHECKING:
    import torch

    from oracle.engine.models.training import Trained
    from oracle.engine.robustness.targets import Progress, Target

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".txt")
IMAGE_EPOCHS, TABLE_EPOCHS = 10, 30


@dataclass(frozen=True)
class TargetLoader:
    """A loader opens the data, and first trains a built-in network that comes without weights."""

    model: Any
    spec: ModelSpec
    options: Mapping[str, Any]
    feedback: Feedback
    stage: "Progress"
    keep: Callable[[str, bytes], None]

    @contextmanager
    def open(self, data: Any, labels: Any, groups: Any) -> Iterator[tuple["Target", AsRead]]:
        if self._is_table(data, labels):
            table = self._features(data, labels, groups)
            self.feedback.read(data if is_path(data) else "The table", table.as_read)
            with with_gradients():
                yield self._table_target(table), table.as_read
            return
        with opened(data, self.options, self.feedback, self.options["seed"]) as found, with_gradients():
            from oracle.engine.models.training import train
            from oracle.engine.robustness.targets import image_target

            if labels is not None:
                found = replace(found, images=with_labels(found.images, _texts(labels, bool(self.spec.explain))))
            names, read = [each.name for each in found.images.entries], found.images.read_at
            grouping, given = self._image_groups(groups, names), [each.label for each in found.images.entries]
            with self._trained(
                TRAINABLE, IMAGE_EPOCHS, lambda **how: train(self.spec.name, given, read, **how)
            ) as spec:
                classifier, images = classifier_for(self.model, spec, found)
            given = [each.label for each in images.entries]
            yield image_target(classifier, self._device, names, given, read, grouping, images.digest), images.as_read

    def _is_table(self, data: Any, labels: Any) -> bool:
        if not is_path(data):
            return hasattr(data, "columns") or getattr(data, "ndim", 0) == 2
        is_stated = any(
            self.options.get(name) is not None and len(self.options[name])
            for name in ("ranges", "fixed", "columns", "ignore")
        )
        if is_stated or isinstance(labels, str) or self.spec.name in TABLE_NETWORKS:
            return True
        return path_of(data).suffix.lower() in TABLE_ENDINGS and not self._takes_images()

    def _takes_images(self) -> bool:
        """Tell whether the model takes images, since a CSV file can hold pixels or features. Code takes features."""
        spec, is_code = self.spec, self.spec.is_factory or not is_path(self.model)
        if not spec.weights or is_code or spec.ending in WHOLE_MODEL_ENDINGS:
            return not is_code
        from oracle.engine.models.weights import read_weights

        return "features" not in read_weights(spec.weights, spec.weights_key).about

    def _features(self, data: Any, labels: Any, groups: Any) -> Features:
        options = self.options
        named = {"label": labels, "group": options.get("group") or groups}
        arrays = {name: _texts(each) for name, each in named.items() if each is not None and not is_path(each)}
        lists = {name: names_of(options.get(name)) for name in ("fixed", "columns", "ignore")}
        if arrays or not is_path(data):
            from sightjury.frames import as_csv, as_frame, has_titles

            frame = as_frame(data)
            frame = (frame if has_titles(frame) else frame.add_prefix("x")).reset_index(drop=True)
            for name, values in arrays.items():
                if len(values) != len(frame) or name in frame:
                    raise InputError(f"Give one {name} for each of the {len(frame):,} rows, or name the {name} column.")
            if "label" in arrays and not lists["ignore"]:  # the table is then the model's input, whole
                chosen = [
                    str(at) for at, title in enumerate(frame, 1) if not isinstance(groups, str) or title != groups
                ]
                lists["columns"] = lists["columns"] or chosen
            file = "The table", as_csv(frame.assign(**arrays))
        else:
            file = named_file(data)
        ranges = options.get("ranges")
        return read_features(
            file,
            **{name: each if isinstance(each, str) else "" for name, each in named.items()},  # type: ignore[arg-type]
            **lists,  # type: ignore[arg-type]
            ranges=None if ranges is None else named_file(ranges),
            encoding=options.get("encoding") or "",
            decimal=options.get("decimal") or ("" if is_path(data) else "point"),
        )

    def _table_target(self, table: Features) -> "Target":
        from oracle.engine.models.loading import live_network
        from oracle.engine.models.tables import load_table_model, train_on_table
        from oracle.engine.robustness.targets import table_target

        network = None if is_path(self.model) else live_network(self.model, self.spec)
        with self._trained(
            TABLE_NETWORKS, TABLE_EPOCHS, lambda **how: train_on_table(self.spec.name, table, **how)
        ) as spec:
            return table_target(load_table_model(spec, table, allow_code=True, live=network), self._device, table)

    def _image_groups(self, groups: Any, names: list[str]) -> list[str] | None:
        if self.options.get("group") and not is_path(groups):
            raise InputError("For images, --group names a column of the table in --groups.")
        if groups is None:
            return None
        if not is_path(groups):
            if len(groups) != len(names):
                raise InputError(f"There are {len(groups):,} groups for {len(names):,} images.")
            return [each or "(no group)" for each in _texts(groups)]
        column, encoding = (self.options.get(name) or "" for name in ("group", "encoding"))
        found = image_groups(named_file(groups), column, names, encoding, as_read := AsRead("a table of groups"))
        self.feedback.read(groups, as_read)
        return found

    @contextmanager
    def _trained(
        self, networks: Mapping[str, str], epochs: int, train: Callable[..., "Trained"]
    ) -> Iterator[ModelSpec]:
        """Yield the spec, or for one of these built-in networks without weights, the spec of one trained now."""
        if self.spec.name not in networks or self.spec.weights or not is_path(self.model):
            yield self.spec
            return
        trained = train(
            epochs=self.options["epochs"] or epochs,
            seed=self.options["seed"],
            device=self._device,
            precision=precision_of(self.options),
            on_progress=lambda *so_far: self.stage("Training", *so_far),
        )
        self.keep("model.safetensors", trained.weights)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            (path := Path(folder, "model.safetensors")).write_bytes(trained.weights)
            yield ModelSpec(weights=path)

    @cached_property
    def _device(self) -> "torch.device":
        return device_of(self.options, self.feedback)


def _texts(values: Any, multi_label: bool = False) -> list[str]:
    from sightjury.labels import label_text

    if isinstance(values, str):
        raise InputError("For images, the labels are an array with one for each image.")
    return [
        label_text(each, multi_label=multi_label)
        for each in (values.to_numpy() if hasattr(values, "to_numpy") else values)
    ]
