"""This module finds the rater whom a request belongs to, by the token in its address."""

from django.db.models import QuerySet
from django.http import Http404, HttpRequest

from oracle.models import Membership
from oracle.platform import scope
from oracle.platform.compiled import Compiled
from studies.models import Rater
from studies.models.rating import with_study


@Compiled
def _with_token(token: str) -> QuerySet[Rater]:
    return with_study().filter(token=token).exclude(origin=Rater.Origin.SIMULATED)


def rater_for(request: HttpRequest, token: str) -> Rater:
    """Return the rater with this token, and enter their study's project. A preview also needs a signed-in member."""
    for rater in _with_token(token):
        scope.enter(scope.Scope(rater.study.project_id))
        if not rater.is_preview or Membership.objects.filter(user=request.user.pk or 0).exists():
            return rater
    raise Http404
