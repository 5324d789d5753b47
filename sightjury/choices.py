"""This module turns the caller's choice of mutations and masks into a run's settings."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from oracle.core.errors import InputError
from oracle.core.explanation import DEFAULT_EXPLANATION, OWN_PREFIX, Explanation
from oracle.core.mutations import MUTATIONS, expand_names, require_own_name
from oracle.core.readers.tables import read_file
from oracle.core.runs.calibration import CalibratedThreshold
from sightjury.options import is_path, path_of

if TYPE_CHECKING:
    from captum.attr import Attribution

    from oracle.engine.mutations.own import Mutation

OneMutation: TypeAlias = "str | Callable[..., Any] | Mutation"
Mutations: TypeAlias = "OneMutation | Iterable[OneMutation] | Mapping[str, Callable[..., Any]]"
Method: TypeAlias = "str | Callable[..., Any] | Attribution"
GIVEN = "given"  # the mutation's name in the pairs that the user made


@dataclass(frozen=True)
class Masks:
    explanation: Explanation
    own_method: Any = None


def mutations_of(given: Any) -> tuple[tuple[str, ...], dict[str, "Mutation"]]:
    """Return the built-in mutations that were chosen, and the user's own by name."""
    if isinstance(given, Mapping):
        from oracle.engine.mutations.own import Mutation

        if named := [each for each in given.values() if _is_built_in(each)]:
            raise InputError(f"A dict names your own mutations. {named[0]!r} keeps its name, so give it in a list.")
        given = [
            replace(each, name=name) if isinstance(each, Mutation) else Mutation(each, name)
            for name, each in given.items()
        ]
    chosen = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) and not callable(given) else [given]
    )
    chosen = [part for each in chosen for part in (each.split(",") if isinstance(each, str) else [each])]
    own: dict[str, Mutation] = {}
    for each in chosen:
        if not _is_built_in(each):
            mutation = _own_mutation(each, own)
            own[mutation.name] = mutation
    return expand_names(filter(_is_built_in, chosen)), own


def masks_of(
    method: Any, recipe: str | None, reference: str | None, layers: Any, calibration: CalibratedThreshold | None = None
) -> Masks:
    """Return how masks are made. What is left out is the calibration's, or else the default."""
    own = None
    if method and not _is_built_in(method):
        from oracle.engine.attribution.own import title_of
        from oracle.engine.user_code import imported

        own = imported(method, "The attribution") if isinstance(method, str) else method
        if reference:
            raise InputError("--reference is for the built-in methods. Give your own method its baselines yourself.")
        method = OWN_PREFIX + _plain_name(title_of(own)).lower().replace(" ", "_")
    if not isinstance(layers, str | None):
        if not isinstance(layers, list | tuple) or not all(isinstance(each, str) for each in layers):
            raise InputError("--layers takes the layers' names, as the model's named_modules() gives them.")
        layers = ",".join(layers)
    given = {"method": method, "recipe": recipe, "reference": reference, "layers": layers}
    rest = calibration.explanation if calibration else DEFAULT_EXPLANATION
    return Masks(Explanation(**rest.as_json() | {name: value for name, value in given.items() if value}), own)


def require_one_threshold(calibration: object, threshold: float | None) -> None:
    if calibration is not None and threshold is not None:
        raise InputError("--calibration sets the threshold, so leave --threshold out.")


def calibration_of(given: Any) -> CalibratedThreshold | None:
    if given is None or isinstance(given, CalibratedThreshold):
        return given
    if is_path(given):
        return CalibratedThreshold.from_file(str(given), read_file(path_of(given)))
    return CalibratedThreshold.from_json(given.as_json() if hasattr(given, "as_json") else given)


def _is_built_in(choice: object) -> bool:
    return isinstance(choice, str) and ":" not in choice


def _own_mutation(given: Any, others: Mapping[str, object]) -> "Mutation":
    from oracle.engine.mutations.own import Mutation
    from oracle.engine.user_code import imported, name_of

    found = imported(given.strip(), "The mutation") if isinstance(given, str) else given
    mutation = found if isinstance(found, Mutation) else Mutation(found)
    if isinstance(mutation.function, type) or not callable(mutation.function):
        raise InputError(
            f"A mutation is a name, a function or a transform, and not {mutation.function!r:.80}. "
            "Of a class, give an instance."
        )
    if mutation.name in MUTATIONS:
        raise InputError(f"{mutation.name!r} is the name of a built-in mutation. Give yours another.")
    if mutation.name in (*others, GIVEN):
        raise InputError(f"The name {mutation.name!r} is taken by another mutation.")
    if not mutation.name:
        stem = _plain_name(given.strip().rpartition(":")[2] if isinstance(given, str) else name_of(mutation.function))
        stem = f"own_{stem}" if stem in (*MUTATIONS, GIVEN) else stem
        names = (stem, *(f"{stem}_{number}" for number in range(2, len(others) + 2)))
        mutation = replace(mutation, name=next(name for name in names if name not in others))
    require_own_name(mutation.name)
    mutation.require_pixels_out()
    return mutation


def _plain_name(name: str) -> str:
    return re.sub(r"\W", "_", name)[:50] or "function"
