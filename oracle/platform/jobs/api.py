"""This module serves jobs through the API."""

from typing import Any

from django_filters import rest_framework as filters
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.models import Job
from oracle.platform.api.base import JobSerializer, Resource
from oracle.platform.api.schema import takes
from oracle.platform.jobs import queue
from oracle.platform.jobs.delays import delay_of


class ProgressSerializer(JobSerializer):
    done = serializers.IntegerField(source="so_far.done")
    total = serializers.IntegerField(source="so_far.total")
    delay = serializers.SerializerMethodField(help_text="While no worker has the job: the likely cause and its remedy.")

    class Meta(JobSerializer.Meta):
        fields = (*JobSerializer.Meta.fields, "done", "total", "delay")

    def get_delay(self, job: Job) -> str:
        return delay_of(job)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.so_far = instance.progress()
        return super().to_representation(instance)


class JobFilter(filters.FilterSet):  # type: ignore[misc]
    kind = filters.ChoiceFilter(choices=[(kind, kind) for kind in sorted(queue.HANDLERS)])

    class Meta:
        model, fields = Job, ("kind", "state")


class Jobs(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource):
    """A job is a piece of background work. Poll it until its state is done, failed or cancelled.

    The jobs that compute reports and files for requests are listed only if you ask for `kind=result`.
    """

    queryset, filterset_class = Job.objects.order_by("-pk"), JobFilter

    def filter_queryset(self, queryset: Any) -> Any:
        jobs = super().filter_queryset(queryset)
        return jobs.exclude(kind="result") if self.action == "list" and not self.request.GET.get("kind") else jobs

    def get_serializer_class(self) -> Any:
        return JobSerializer if self.action == "list" else ProgressSerializer

    @takes(None, ProgressSerializer, 200)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        """Cancel the job. The results that it has already stored are kept."""
        queue.cancel(self.get_object())
        return self.retrieve(request)

    @takes(None, ProgressSerializer, 200)
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: int) -> Response:
        """Resume a job that was cancelled or has failed."""
        queue.resume(self.get_object())
        return self.retrieve(request)
