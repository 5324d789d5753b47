from oracle.inputs.forms.models import WeightsReadingForm
from oracle.inputs.forms.uploads import ImageReadingForm, TableReadingForm
from oracle.inputs.views import image_sets, models, tables
from oracle.models import Dataset, FeatureTable, SourceImage, StoredModel
from oracle.platform.reading_views import correct_reading
from oracle.platform.routes import FILE, for_members, for_researchers

urlpatterns = [
    for_members("images/", image_sets.index, "datasets"),
    for_researchers("images/new/", image_sets.create, "dataset-new"),
    for_members("images/<int:pk>/", image_sets.detail, "dataset", Dataset),
    for_researchers("images/<int:pk>/delete/", image_sets.delete, "dataset-delete", Dataset),
    for_researchers(
        "images/<int:pk>/reading/", correct_reading, "dataset-reading", Dataset, kind=Dataset, form=ImageReadingForm
    ),
    for_members("images/previews/<int:pk>.jpg", image_sets.preview, "image-preview", SourceImage),
    for_members("models/", models.index, "models"),
    for_researchers("models/new/", models.upload, "model-upload"),
    for_researchers("models/train/", models.train, "model-train"),
    for_members("models/<int:pk>/", models.detail, "model", StoredModel),
    for_members("models/<int:pk>/weights/", models.weights, "model-weights", StoredModel),
    for_members(f"models/<int:pk>/{FILE}", models.report_file, "hardening-file", StoredModel),
    for_researchers("models/<int:pk>/delete/", models.delete, "model-delete", StoredModel),
    for_researchers(
        "models/<int:pk>/reading/",
        correct_reading,
        "model-reading",
        StoredModel,
        kind=StoredModel,
        form=WeightsReadingForm,
    ),
    for_researchers("robustness/tables/new/", tables.upload_table, "table-new"),
    for_members("robustness/tables/<int:pk>/", tables.table, "table", FeatureTable),
    for_researchers("robustness/tables/<int:pk>/delete/", tables.delete_table, "table-delete", FeatureTable),
    for_researchers(
        "robustness/tables/<int:pk>/reading/",
        correct_reading,
        "table-reading",
        FeatureTable,
        kind=FeatureTable,
        form=TableReadingForm,
    ),
]
