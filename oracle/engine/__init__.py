"""All the torch code: models, mutations, attacks, attribution and masks."""

from oracle.engine.attribution.deep_lift import IncompleteAttributionError, deeplift
from oracle.engine.masks import decision_masks

__all__ = ["IncompleteAttributionError", "decision_masks", "deeplift"]
