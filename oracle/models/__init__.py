from oracle.models.calibrations import SavedCalibration
from oracle.models.datasets import Dataset, FeatureTable, SourceImage
from oracle.models.jobs import Chunk, Job
from oracle.models.robustness import Evaluation
from oracle.models.runs import Original, Pair, Run
from oracle.models.stored_models import StoredModel

__all__ = [
    "Chunk",
    "Dataset",
    "Evaluation",
    "FeatureTable",
    "Job",
    "Original",
    "Pair",
    "Run",
    "SavedCalibration",
    "SourceImage",
    "StoredModel",
]
