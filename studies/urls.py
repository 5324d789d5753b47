from django.urls import path

from studies.models import Study
from studies.views import rater_api, rater_pages, reports, studies

urlpatterns = [
    path("studies/", studies.index, name="studies"),
    path("studies/new/", studies.edit, name="study-new"),
    path("studies/<int:pk>/", studies.detail, name="study"),
    path("studies/<int:pk>/edit/", studies.edit, name="study-edit"),
    path("studies/<int:pk>/open/", studies.move, {"state": Study.State.OPEN}, name="study-open"),
    path("studies/<int:pk>/pause/", studies.move, {"state": Study.State.PAUSED}, name="study-pause"),
    path("studies/<int:pk>/close/", studies.move, {"state": Study.State.CLOSED}, name="study-close"),
    path("studies/<int:pk>/simulate/", studies.simulate, name="study-simulate"),
    path("studies/<int:pk>/delete/", studies.delete, name="study-delete"),
    path("studies/<int:pk>/preview/", rater_pages.preview, name="study-preview"),
    path("studies/<int:pk>/report/", reports.page, name="report"),
    path("studies/<int:pk>/report.zip", reports.archive, name="report-archive"),
    path("studies/<int:pk>/answers.csv", reports.answers, name="report-answers"),
    path("join/<slug:link>/", rater_pages.entry, name="study-entry"),
    path("rate/<slug:token>/", rater_pages.rate, name="rate"),
    path("rate/<slug:token>/step/", rater_api.StepView.as_view(), name="rate-step"),
    path("rate/<slug:token>/break/", rater_api.BreakView.as_view(), name="rate-break"),
    path("rate/<slug:token>/<int:number>/answer/", rater_api.AnswerView.as_view(), name="rate-answer"),
    path("rate/<slug:token>/<int:number>/exposure/", rater_api.ExposureView.as_view(), name="rate-exposure"),
    path("rate/<slug:token>/<int:number>/void/", rater_api.VoidView.as_view(), name="rate-void"),
    path("rate/<slug:token>/<int:number>/<slug:slot>.png", rater_pages.picture, name="rate-picture"),
]
