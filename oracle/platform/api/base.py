"""This module holds the API's base classes. The access middleware decides who may call a resource, as for pages."""

import json
from typing import IO, Any, ClassVar

from django import forms
from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.db.models import QuerySet
from django.http import Http404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import APIException, ParseError, ValidationError
from rest_framework.filters import SearchFilter
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.parsers import BaseParser, MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.text import UNSTORABLE
from oracle.models import Job
from oracle.platform.api.errors import error_body
from oracle.platform.api.forms import checked, filled, serializer_for
from oracle.platform.deletion import delete
from oracle.platform.lost_files import lost_file_message
from oracle.platform.naming import RenameForm
from oracle.platform.rereading import in_site_words
from oracle.platform.responses import account
from oracle.platform.routes import AccessRule
from oracle.platform.scope import Role

FILE = "files/<slug:name>.<slug:ending>"
DEEPEST = 20
SHARED_PARAMETERS = ("project", "limit", "offset")


class TokenOrSession(SessionAuthentication):
    def authenticate(self, request: Any) -> Any:
        return (request._request.user, None) if request.token_member else super().authenticate(request)


class JSONParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        data = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(data) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        try:
            return _storable(json.loads(data), DEEPEST)
        except (ValueError, RecursionError) as error:
            raise ParseError(f"The body is not usable JSON: {error}") from error


def _storable(value: Any, room: int) -> Any:
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise ValueError("its text holds a null character or half a surrogate pair.")
    if isinstance(value, list | dict):
        if not room:
            raise ValueError("it is nested too deeply.")
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            _storable(each, room - 1)
    return value


class _AnyAccept(DefaultContentNegotiation):
    """This negotiation accepts any Accept header, since a client may ask for text/csv when it fetches a file."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Pages(LimitOffsetPagination):
    default_limit, max_limit = 50, 1_000

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        for name, least in (("limit", 1), ("offset", 0)):
            given = request.query_params.get(name, str(least))
            if not (given.isdecimal() and len(given) < 10 and int(given) >= least):
                raise ValidationError({name: [f"Give a whole number from {least} up."]})
        return super().paginate_queryset(queryset, request, view)


class Search(SearchFilter):
    def get_schema_operation_parameters(self, view: Any) -> Any:
        return super().get_schema_operation_parameters(view) if hasattr(view, "search_fields") else []


class Resource(GenericViewSet[Any]):
    """A resource declares the roles that may read and write it. An action may set its own `to_read` and `to_write`."""

    to_read: Role | None = Role.READER
    to_write: Role | None = Role.RESEARCHER

    authentication_classes = (TokenOrSession,)
    permission_classes = (IsAuthenticated,)
    parser_classes = (JSONParser, MultiPartParser)
    content_negotiation_class = _AnyAccept
    pagination_class = Pages
    filter_backends = (filters.DjangoFilterBackend, Search)
    lookup_value_converter = "int"
    http_method_names = ("get", "post", "patch", "delete", "head")

    def rule(self) -> AccessRule:
        return AccessRule(self.get_model(), self.to_read, self.to_write)

    def get_model(self) -> Any:
        return self.queryset.model  # type: ignore[union-attr]

    def filter_queryset(self, queryset: Any) -> Any:
        if self.action != "list":
            return queryset
        own = filters.DjangoFilterBackend().get_filterset_class(self, queryset)
        search = ["search"] if hasattr(self, "search_fields") else []
        known = [*(own.base_filters if own else ()), *search, *SHARED_PARAMETERS]
        for name, value in self.request.query_params.items():
            require_choice("filter", name, known)
            if own and isinstance(
                own.base_filters.get(name), filters.BooleanFilter
            ):  # django-filter ignores other words
                require_choice(f"value of {name}", str(value).lower(), ("true", "false", "1", "0"))
        return super().filter_queryset(queryset)

    def handle_exception(self, exc: Exception) -> Response:
        status, detail, fields = 400, str(exc), {}
        if isinstance(exc, ValidationError):
            named = exc.detail if isinstance(exc.detail, dict) else {"request": exc.detail}
            fields = {str(name): _causes(causes) for name, causes in named.items()}
            detail = " ".join(f"{name}: {causes[0]}" for name, causes in list(fields.items())[:3])
        elif message := lost_file_message(exc):
            status, detail = 404, message
        elif isinstance(exc, InputError):
            fields = {".".join(exc.path): [detail]} if hasattr(exc, "path") else {}
        elif isinstance(exc, APIException):
            status = exc.status_code
        elif isinstance(exc, Http404):
            status, detail = (
                404,
                detail if isinstance(exc.__cause__, InputError) else "There is no such thing in this project.",
            )
        elif isinstance(exc, PermissionDenied):
            status = 403
        else:
            raise exc
        return Response(error_body(status, in_site_words(detail), fields), status)

    def saved(self, form: type[forms.Form], shown_as: Any = None, status: int = 201, **options: Any) -> Response:
        made = filled(form, self.request.data, **options).save(account(self.request))  # type: ignore[attr-defined]
        return self.shown(made, shown_as, status)

    def shown(self, thing: Any, kind: Any = None, status: int = 200) -> Response:
        return Response((kind or self.get_serializer_class())(thing, context={"request": self.request}).data, status)

    def paged(self, things: Any, kind: Any) -> Response:
        page = self.paginate_queryset(things)
        return self.get_paginated_response(kind(page, many=True, context={"request": self.request}).data)

    def asked(self, kind: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        """Return the query's parameters, checked by a serializer. Those that every route shares are left out."""
        query = self.request.query_params.copy()
        for name in SHARED_PARAMETERS:
            query.pop(name, None)
        return checked(kind, query, partial=True)


def _causes(detail: Any) -> list[str]:
    nested = detail.values() if isinstance(detail, dict) else detail if isinstance(detail, list) else None
    return [str(detail)] if nested is None else [cause for each in nested for cause in _causes(each)]


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields: tuple[str, ...] = ("id", "kind", "state", "activity", "error", "started_at", "finished_at")

    def to_representation(self, instance: Job) -> dict[str, Any]:
        return super().to_representation(instance) | {"error": in_site_words(instance.error)}


class NamedSerializer(serializers.ModelSerializer[Any]):
    page = serializers.CharField(source="get_absolute_url", read_only=True, help_text="Its address on the site.")

    class Meta:
        fields: tuple[str, ...] = ("id", "name", "project", "created_at", "page")


class WorkedSerializer(NamedSerializer):
    job = JobSerializer(read_only=True)

    class Meta:
        fields: tuple[str, ...] = (*NamedSerializer.Meta.fields, "job")


class NamedResource(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, Resource):
    search_fields: ClassVar = ("name",)
    filterset_fields: tuple[str, ...] = ("job__state",)

    @extend_schema(request=serializer_for(RenameForm))
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename the one with this id."""
        return self.saved(RenameForm, status=200, thing=self.get_object())

    def perform_destroy(self, instance: Any) -> None:
        delete(instance)


def with_jobs(model: Any) -> QuerySet[Any]:
    found: QuerySet[Any] = model.objects.select_related("job")
    return found
