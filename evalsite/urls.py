from django.urls import include, path

from evalsite.http import errors, overview
from oracle.platform.routes import for_members
from studies.rating.urls import rating_patterns

urlpatterns = [
    path("rate/<slug:token>/", include(rating_patterns)),  # first, because most requests come from raters
    for_members("", overview.home, "home"),
    path("api/v1/", include("evalsite.http.api_urls")),
    path("", include("evalsite.http.renaming")),
    path("", include("evalsite.teams.urls")),
    path("", include("oracle.inputs.urls")),
    path("", include("oracle.platform.jobs.urls")),
    path("", include("oracle.robustness.urls")),
    path("", include("oracle.runs.urls")),
    path("", include("oracle.workbench.urls")),
    path("", include("studies.rating.urls")),
    path("", include("studies.recruiting.urls")),
    path("", include("studies.results.urls")),
    path("", include("studies.setup.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
