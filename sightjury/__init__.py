"""Sightjury finds where an image classifier keeps its label but changes its reasons.

    run = sightjury.audit(model, images, mutations=["blur", "jpeg", my_function])
    run.confirmed_defect_rate

The library needs no server and no database. Each name is imported on first use, because torch takes seconds.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oracle.core.errors import InputError
    from oracle.core.estimate import Estimate
    from oracle.engine.mutations.own import Mutation
    from sightjury.auditing import audit
    from sightjury.comparing import Comparison, compare
    from sightjury.deciding import Decisions, decide
    from sightjury.diagnosing import Diagnosis, diagnose
    from sightjury.feedback import SightjuryWarning
    from sightjury.ratings import Calibration, RaterAgreement, agreement, calibrate
    from sightjury.repairing import Repair, repair
    from sightjury.robustness import Robustness, sars
    from sightjury.runs import Run, load_run
    from sightjury.sending import SentRun

__all__ = [
    "Calibration",
    "Comparison",
    "Decisions",
    "Diagnosis",
    "Estimate",
    "InputError",
    "Mutation",
    "RaterAgreement",
    "Repair",
    "Robustness",
    "Run",
    "SentRun",
    "SightjuryWarning",
    "agreement",
    "audit",
    "calibrate",
    "compare",
    "decide",
    "diagnose",
    "load_run",
    "repair",
    "sars",
]
_NAMES_BY_MODULE = {
    "oracle.core.errors": ("InputError",),
    "oracle.core.estimate": ("Estimate",),
    "oracle.engine.mutations.own": ("Mutation",),
    "sightjury.auditing": ("audit",),
    "sightjury.comparing": ("Comparison", "compare"),
    "sightjury.deciding": ("Decisions", "decide"),
    "sightjury.diagnosing": ("Diagnosis", "diagnose"),
    "sightjury.feedback": ("SightjuryWarning",),
    "sightjury.ratings": ("Calibration", "RaterAgreement", "agreement", "calibrate"),
    "sightjury.repairing": ("Repair", "repair"),
    "sightjury.robustness": ("Robustness", "sars"),
    "sightjury.runs": ("Run", "load_run"),
    "sightjury.sending": ("SentRun",),
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                if not hasattr(engine := import_module("oracle"), "__path__"):
                    raise ImportError(f"{engine.__file__} hides Sightjury's own package, oracle. Rename that file.")
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
