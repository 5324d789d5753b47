"""This module names a classifier's classes, and narrows a multi-label one to the label that is to be explained."""

from dataclasses import replace

from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.as_read import listed
from oracle.engine.models.architectures import IMAGENET_CLASSES
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.libraries import imagenet_aliases


def name_classes(
    classifier: Classifier, spec: ModelSpec, count: int, published: tuple[str, ...], imagenet_subset: str | None
) -> None:
    """Name the `count` classes as the spec does, or else as the model's publisher does, or else as ImageNet does."""
    given = tuple(map(str, spec.classes or (published if len(published) in (count, classifier.outputs) else ())))
    if len(given) == 1 == classifier.outputs:
        given = _absent_and_present(given[0])
    if given and len(given) != count:
        raise InputError(f"{spec.title} has {count} classes, but {len(given)} class names were given.")
    subset = "imagenet-1k" if count == IMAGENET_CLASSES else imagenet_subset
    aliases = imagenet_aliases(subset) if subset else []
    names = [own[0] for own in aliases] if len(aliases) == count else []
    classifier.classes = given or tuple(names)
    # A hardened model's file lists ImageNet's names as its own, and the hub's models add the synonyms.
    if (
        names
        and 2 * sum(own.partition(",")[0] == name for own, name in zip(classifier.classes, names, strict=True)) > count
    ):
        classifier.aliases = aliases
        classifier.multi_label = bool(classifier.multi_label)
        classifier.as_read.notes += [] if given else ["Its classes were taken to be ImageNet's."]
    if spec.explain:
        _narrow(classifier, spec, count)
    elif classifier.multi_label and classifier.outputs > 1:
        classifier.as_read.warnings.append(
            "It gives each label a probability of its own, but its classes are treated as exclusive: the highest score "
            "is the label. To test whether one label is present, name that with --explain."
        )
    classifier.as_read.layout += f", on images of {classifier.preprocessing}"


def _narrow(classifier: Classifier, spec: ModelSpec, count: int) -> None:
    try:
        [column] = classifier.match([spec.explain], count)[0].tolist()
    except InputError:
        known = listed(classifier.classes) or f"numbered from 0 to {count - 1}"
        raise InputError(f"{spec.title} has no one label called {spec.explain!r}. Its labels are {known}.") from None
    if classifier.outputs == 1:  # it answers for one label already
        return
    if classifier.multi_label is False:
        raise InputError(
            f"The classes of {spec.title} exclude each other, so its masks explain the class that it predicts. "
            "--explain is for a multi-label model."
        )
    name = classifier.class_name(column)
    classifier.scores, classifier.all_labels = replace(classifier.scores, column=column), classifier.classes
    classifier.classes, classifier.aliases = _absent_and_present(name), ()
    classifier.cannot_harden = "one label of a multi-label model was chosen, and training on it would spoil the others"
    classifier.as_read.layout = f"one of {count:,} labels"
    classifier.as_read.notes.append(f"Its score for {name} was read as that label's own logit: over 0 means present.")


def _absent_and_present(name: str) -> tuple[str, str]:
    return f"not {name}", name
