import pytest
from django.core.files.base import ContentFile

from evalsite.cli import demo_content
from oracle.models import Dataset
from tests.support.files import png
from tests.support.rows import work


class ImagesAreInError(Exception):
    pass


@pytest.mark.slow
@pytest.mark.django_db
def test_a_second_start_keeps_the_image_set_only_while_the_photographs_are_the_same():
    def stop_before_the_run(job, activity):
        work()
        raise ImagesAreInError

    demo_content.demo_password()
    counts = []
    for seed in (1, 1, 2):
        with pytest.raises(ImagesAreInError):
            demo_content.build_demo("photos", [ContentFile(png(seed), "a.png")], 0, stop_before_the_run)
        counts.append(Dataset.objects.filter(size=1).count())
    assert counts == [1, 1, 2]
