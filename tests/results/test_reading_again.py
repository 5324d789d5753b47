import pytest
from django.core.files.base import ContentFile

from studies.results.rating_sets import create_rating_set
from tests.support.rows import finished, form_values, work

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


def test_saying_how_the_masks_were_made_keeps_the_metric_that_was_chosen(researcher):
    rows = [
        f"{item},{rater},{'yes' if item + 3 * rater > 25 else 'no'},{item / 40}"
        for item in range(40)
        for rater in range(4)
    ]
    file = ContentFile("\n".join(["item,rater,label,iou", *rows]).encode(), "ratings.csv")
    address = finished(create_rating_set(name="Mine", file=file, options={}, user=None)).get_absolute_url()
    page = researcher.get(address, {"metric": "iou"})
    assert "say how the masks were made" in page.text
    researcher.post(address, form_values(page.context["reading_form"]) | {"recipe": "smooth"})
    work()
    page = researcher.get(address)
    assert (page.context["metric"], "Save as a calibration" in page.text) == ("iou", True)
