"""This module finds the rater whom a request belongs to, by the token in its address."""

from django.http import Http404, HttpRequest

from oracle.models import Membership
from oracle.platform import scope
from studies.models import Rater

# Only the columns that a reply needs are read, since every action locks the row and reads it again.
_WITH_TOKEN = (
    "SELECT rater.id, study_id, origin, rater.condition, token, panel_id, code, completed_at, project_id "
    "FROM studies_rater rater JOIN studies_study study ON study.id = rater.study_id "
    "WHERE token = %s AND origin <> 'simulated' AND NOT hidden"
)


def rater_for(request: HttpRequest, token: str) -> Rater:
    """Return the rater with this token, and enter their study's project. A preview also needs a signed-in member."""
    for rater in Rater.objects.raw(_WITH_TOKEN, [token]):
        scope.enter(scope.Scope(vars(rater)["project_id"]))
        if not rater.is_preview or Membership.objects.filter(user=request.user.pk or 0).exists():
            return rater
    raise Http404
