from django.urls import path

from oracle.platform.routes import for_researchers
from studies.models import Study
from studies.rating import api
from studies.rating.views import entry, pages

rating_patterns = [
    path("<int:number>/answer/", api.answer, name="rate-answer"),
    path("<int:number>/pictures/", pages.pictures, name="rate-pictures"),
    path("", pages.rate, name="rate"),
    path("step/", api.step, name="rate-step"),
    path("examples/<int:number>/<slug:name>.png", pages.example_picture, name="rate-example"),
    path("screening/", api.screening, name="rate-screening"),
    path("begin/", api.begin, name="rate-begin"),
    path("break/", api.end_break, name="rate-break"),
    path("closing/", api.closing, name="rate-closing"),
    path("unfit/", api.unfit_device, name="rate-unfit"),
    path("withdraw/", api.withdraw, name="rate-withdraw"),
    path("<int:number>/exposure/", api.exposure, name="rate-exposure"),
    path("<int:number>/void/", api.void, name="rate-void"),
]

urlpatterns = [
    for_researchers("studies/<int:pk>/preview/", entry.preview, "study-preview", Study),
    path("join/<slug:link>/", entry.entry, name="study-entry"),
    path("join/invited/<slug:token>/", entry.invitation, name="invitation"),
]
