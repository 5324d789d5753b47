"""This module routes the API's resources, its schema and its documentation page."""

from typing import Any

from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from evalsite.teams.api import Audit, Invitations, Members, Projects, Tokens
from oracle.inputs.api import ImageSets, Models, Tables
from oracle.platform.jobs.api import Jobs
from oracle.platform.routes import for_accounts
from oracle.robustness.api import Evaluations
from oracle.runs.api import Calibrations, Runs
from oracle.workbench.api import Attacks, Experiments, Workbenches
from studies.recruiting.prolific.api import ProlificConnection
from studies.results.api import RatingSets
from studies.setup.api.pair_sets import PairSets
from studies.setup.api.studies import Studies

RESOURCES = {
    "image-sets": ImageSets,
    "tables": Tables,
    "models": Models,
    "jobs": Jobs,
    "runs": Runs,
    "calibrations": Calibrations,
    "evaluations": Evaluations,
    "workbenches": Workbenches,
    "attacks": Attacks,
    "experiments": Experiments,
    "pair-sets": PairSets,
    "rating-sets": RatingSets,
    "studies": Studies,
    "prolific": ProlificConnection,
    "projects": Projects,
    "members": Members,
    "invitations": Invitations,
    "tokens": Tokens,
    "audit": Audit,
}


class _Router(SimpleRouter):
    def get_routes(self, viewset: Any) -> list[Any]:
        """Return the viewset's routes, with no trailing slash on those that end in a file name."""
        routes = super().get_routes(viewset)
        return [
            each._replace(url=each.url.replace("{trailing_slash}", "")) if "." in each.url else each for each in routes
        ]


router = _Router(use_regex_path=False)
for prefix, resource in RESOURCES.items():
    router.register(prefix, resource, f"api-{prefix}")

# The access middleware has already required an account for these two routes.
_open_to_accounts: dict[str, Any] = {"authentication_classes": ()}
urlpatterns = [
    for_accounts(
        "",
        SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="http/api.html", **_open_to_accounts),
        "api-docs",
    ),
    for_accounts("schema.json", SpectacularJSONAPIView.as_view(patterns=None, **_open_to_accounts), "api-schema"),
    *router.urls,
]
