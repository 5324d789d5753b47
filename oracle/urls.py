from django.urls import path

from oracle.models import Evaluation, StoredModel
from oracle.views import calibrations, datasets, jobs, models, pairs, robustness, robustness_api, runs

urlpatterns = [
    path("images/", datasets.index, name="datasets"),
    path("images/new/", datasets.create, name="dataset-new"),
    path("images/<int:pk>/", datasets.detail, name="dataset"),
    path("images/<int:pk>/delete/", datasets.delete, name="dataset-delete"),
    path("images/previews/<int:pk>.jpg", datasets.preview, name="image-preview"),
    path("models/", models.index, name="models"),
    path("models/new/", models.upload, name="model-upload"),
    path("models/train/", models.train, name="model-train"),
    path("models/<int:pk>/", models.detail, name="model"),
    path("models/<int:pk>/weights/", models.weights, name="model-weights"),
    path("models/<int:pk>/delete/", models.delete, name="model-delete"),
    path("models/<int:pk>/<slug:name>.<slug:ending>", robustness.file, {"kind": StoredModel}, name="hardening-file"),
    path("robustness/", robustness.index, name="evaluations"),
    path("robustness/new/", robustness.create, name="evaluation-new"),
    path("robustness/attacks/", robustness.upload_attacks, name="attacks-new"),
    path("robustness/<int:pk>/", robustness.detail, name="evaluation"),
    path("robustness/<int:pk>/delete/", robustness.delete, name="evaluation-delete"),
    path(
        "robustness/<int:pk>/<slug:name>.<slug:ending>", robustness.file, {"kind": Evaluation}, name="evaluation-file"
    ),
    path("robustness/tables/new/", robustness.upload_table, name="table-new"),
    path("robustness/tables/<int:pk>/", robustness.table, name="table"),
    path("robustness/tables/<int:pk>/delete/", robustness.delete_table, name="table-delete"),
    path("api/v1/evaluations/", robustness_api.EvaluationsView.as_view(), name="api-evaluations"),
    path("api/v1/evaluations/<int:pk>/", robustness_api.EvaluationView.as_view(), name="api-evaluation"),
    path("api/v1/evaluations/<int:pk>/hardenings/", robustness_api.HardeningsView.as_view(), name="api-hardenings"),
    path("runs/", runs.index, name="runs"),
    path("runs/new/", runs.create, name="run-new"),
    path("runs/import/", runs.upload, name="run-import"),
    path("runs/compare/", runs.compare, name="run-compare"),
    path("runs/<int:pk>/", runs.detail, name="run"),
    path("runs/<int:pk>/pairs.csv", runs.table, name="run-table"),
    path("runs/<int:pk>/threshold/", calibrations.apply, name="run-threshold"),
    path("calibrations/", calibrations.index, name="calibrations"),
    path("calibrations/<int:pk>.json", calibrations.as_file, name="calibration-file"),
    path("calibrations/<int:pk>/delete/", calibrations.delete, name="calibration-delete"),
    path("runs/<int:pk>/delete/", runs.delete, name="run-delete"),
    path("pairs/<int:pk>/", pairs.detail, name="pair"),
    path("pairs/<int:pk>/<slug:name>.jpg", pairs.view, name="pair-picture"),
    path("jobs/<int:pk>/", jobs.progress, name="job"),
    path("jobs/<int:pk>/cancel/", jobs.cancel, name="job-cancel"),
    path("jobs/<int:pk>/resume/", jobs.resume, name="job-resume"),
]
