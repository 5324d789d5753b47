from django.urls import path

from oracle.views import calibrations, datasets, jobs, models, pairs, runs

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
