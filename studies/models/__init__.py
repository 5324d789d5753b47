from studies.models.pair_sets import OutsidePair, PairSet
from studies.models.rating import Arrivals, Invitation, Place, Rater, Trial
from studies.models.rating_sets import RatingSet
from studies.models.study import Item, LogEntry, Source, Study

__all__ = [
    "Arrivals",
    "Invitation",
    "Item",
    "LogEntry",
    "OutsidePair",
    "PairSet",
    "Place",
    "Rater",
    "RatingSet",
    "Source",
    "Study",
    "Trial",
]
