"""This module imports the libraries that only some models need."""

from importlib import import_module
from typing import Any

from oracle.core.errors import InputError


def import_extra(module: str, extra: str, needed_by: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'{needed_by} needs {module}. Install it with: pip install "sightjury[{extra}]"') from error
