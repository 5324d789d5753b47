"""This module finds the engine function that a definition in `oracle.core` names.

The tables of mutations, methods, recipes, references, attacks, networks and tree features lie in `oracle.core`, so
that forms and --help can read them without torch. They therefore name their functions by path, as in `pixel.blur`.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol


class Definition(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def function(self) -> str: ...


class DefinitionError(LookupError):
    """A definition names no function, or one that does not exist."""


def function_of(definition: Definition, package: str) -> Callable[..., Any]:
    """Return the function at `oracle.engine.<package>.<definition.function>`, importing its module on first use."""
    module, _, name = definition.function.rpartition(".")
    if not module:
        raise DefinitionError(
            f"The definition of {definition.name!r} names no function. "
            f'Give it function="module.name", for a module in oracle.engine.{package}.'
        )
    try:
        function: Callable[..., Any] = getattr(import_module(f"oracle.engine.{package}.{module}"), name)
    except (ModuleNotFoundError, AttributeError) as error:
        raise DefinitionError(
            f"The definition of {definition.name!r} names {definition.function}, which cannot be loaded: {error}"
        ) from error
    return function
