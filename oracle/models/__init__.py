from oracle.models.calibrations import SavedCalibration
from oracle.models.datasets import Dataset, SourceImage
from oracle.models.jobs import Chunk, Job
from oracle.models.runs import Original, Pair, Run
from oracle.models.stored_models import StoredModel

__all__ = ["Chunk", "Dataset", "Job", "Original", "Pair", "Run", "SavedCalibration", "SourceImage", "StoredModel"]
