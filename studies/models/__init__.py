from studies.models.ledger import PayBatch, Payment
from studies.models.pair_sets import OutsidePair, PairSet
from studies.models.prolific import ProlificStudy, ProlificToken, Submission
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
    "PayBatch",
    "Payment",
    "Place",
    "ProlificStudy",
    "ProlificToken",
    "Rater",
    "RatingSet",
    "Source",
    "Study",
    "Submission",
    "Trial",
]
