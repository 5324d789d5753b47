"""The engine holds all the torch and scikit-learn code: models, mutations, attacks, attribution and masks."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oracle.engine.attribution.deep_lift import IncompleteAttributionError, deeplift
    from oracle.engine.attribution.masks import decision_masks

# Apple's GPUs lack some operations, which this sends to the CPU. Torch reads it when it is imported.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")

__all__ = ["IncompleteAttributionError", "decision_masks", "deeplift"]


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that work on trees does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        import_module(f"{__name__}.attribution.{'masks' if name == 'decision_masks' else 'deep_lift'}"), name
    )
