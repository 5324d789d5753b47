import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.urls import reverse

from oracle.inputs.feature_tables import create_table
from oracle.inputs.stored_models import start_training
from oracle.models import Evaluation
from tests.robustness.test_pages import submit
from tests.support.rows import finished


@pytest.mark.slow
def test_an_evaluation_and_its_hardening_name_a_tables_fields_and_no_flag(researcher):
    rows = "".join(f"{at},{at % 7},{at // 40}\n" for at in range(80))
    upload = Upload("t.csv", f"x,target,class\n{rows}".encode())
    table = finished(create_table(name="Table", files=[upload], user=None, label="class"))
    model = finished(start_training(name="Net", architecture="mlp", dataset=table, epochs=30, seed=0, user=None))
    evaluation = submit(researcher, f"{reverse('evaluation-new')}?model={model.pk}", epsilon="0.5", steps=5)
    stored = Evaluation.objects.get()
    for page in (evaluation, submit(researcher, stored.get_absolute_url(), groups=list(stored.findings["groups"]))):
        assert "give it in the field “Ignore”. See the table" in page.text
