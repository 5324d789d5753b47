from studies.models.rating import Answer, Place, Rater, Trial
from studies.models.study import Item, Study

__all__ = ["Answer", "Item", "Place", "Rater", "Study", "Trial"]
