from oracle.models.calibrations import SavedCalibration
from oracle.models.datasets import Dataset, FeatureTable, SourceImage
from oracle.models.jobs import Chunk, Job
from oracle.models.projects import AuditEntry, Membership, Project
from oracle.models.results import StoredResult
from oracle.models.robustness import Evaluation
from oracle.models.runs import Original, Pair, Run
from oracle.models.stored_models import StoredModel
from oracle.models.workbench import Bench, Experiment, Launch, PixelAttack

__all__ = [
    "AuditEntry",
    "Bench",
    "Chunk",
    "Dataset",
    "Evaluation",
    "Experiment",
    "FeatureTable",
    "Job",
    "Launch",
    "Membership",
    "Original",
    "Pair",
    "PixelAttack",
    "Project",
    "Run",
    "SavedCalibration",
    "SourceImage",
    "StoredModel",
    "StoredResult",
]
