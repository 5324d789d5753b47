from typing import Any

from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from evalsite.api import teams
from oracle.api import inputs, runs, workbench
from oracle.routes import for_accounts
from studies.api import outside, studies

RESOURCES = {
    "image-sets": inputs.ImageSets,
    "tables": inputs.Tables,
    "models": inputs.Models,
    "jobs": inputs.Jobs,
    "runs": runs.Runs,
    "calibrations": runs.Calibrations,
    "evaluations": runs.Evaluations,
    "workbenches": workbench.Workbenches,
    "attacks": workbench.Attacks,
    "experiments": workbench.Experiments,
    "pair-sets": outside.PairSets,
    "rating-sets": outside.RatingSets,
    "studies": studies.Studies,
    "projects": teams.Projects,
    "members": teams.Members,
    "invitations": teams.Invitations,
    "tokens": teams.Tokens,
    "audit": teams.Audit,
}


class _Router(SimpleRouter):
    def get_routes(self, viewset: Any) -> list[Any]:
        """A file's address ends in its name."""
        routes = super().get_routes(viewset)
        return [
            each._replace(url=each.url.replace("{trailing_slash}", "")) if "." in each.url else each for each in routes
        ]


router = _Router(use_regex_path=False)
for prefix, resource in RESOURCES.items():
    router.register(prefix, resource, f"api-{prefix}")

_open_to_accounts: dict[str, Any] = {"authentication_classes": ()}  # the gate has let them in
urlpatterns = [
    for_accounts(
        "",
        SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="api.html", **_open_to_accounts),
        "api-docs",
    ),
    for_accounts("schema.json", SpectacularJSONAPIView.as_view(patterns=None, **_open_to_accounts), "api-schema"),
    *router.urls,
]
