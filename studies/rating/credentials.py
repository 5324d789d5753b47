"""This module finds the rater whom a request belongs to, by the token in its address."""

from django.http import Http404, HttpRequest

from oracle.models import Membership
from studies.models import Rater
from studies.models.rating import RATER_AND_STUDY_WITH_TOKEN, RATER_WITH_TOKEN


def rater_for(request: HttpRequest, token: str, *, with_study: bool = False) -> Rater:
    rater = (RATER_AND_STUDY_WITH_TOKEN if with_study else RATER_WITH_TOKEN).first(token)
    if rater is None:
        raise Http404
    if (
        rater.is_preview
        and not Membership.objects.filter(project=rater.study.project_id, user=request.user.pk or 0).exists()
    ):
        raise Http404
    return rater
