"""This module checks access to every page and API route: who is asking, in which project, and with which role."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils.http import parse_header_parameters
from django_htmx.http import HttpResponseClientRefresh

from evalsite.http.errors import ask_for_a_token
from evalsite.teams import projects, tokens
from oracle.models import Membership
from oracle.platform import audit, scope
from oracle.platform.api.errors import is_api
from oracle.platform.routes import AccessRule, rule_of
from oracle.platform.scope import Role, Scope

Handler = Callable[[HttpRequest], HttpResponseBase]
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
CHOSEN = "project"  # the query parameter, and the session key, that holds the chosen project's id


def member_of(request: Any) -> Membership:
    """Return the membership that AccessMiddleware chose for this request. The route must require a role."""
    found: Membership = request.membership
    return found


def read_token(get_response: Handler) -> Handler:
    """Return middleware that authenticates API requests by token. Pages ignore tokens.

    A token overrides any session, so a request with an invalid token is anonymous.
    """

    def middleware(request: Any) -> HttpResponseBase:
        kind, _, secret = request.headers.get("Authorization", "").partition(" ")
        request.token_member = None
        if kind.lower() in ("bearer", "token") and is_api(request):
            request.token_member = tokens.member_with(secret.strip())
            request.user = request.token_member.user if request.token_member else AnonymousUser()
        return get_response(request)

    return middleware


class AccessMiddleware:
    """This middleware enforces each route's access rule, enters the request's project, and audits downloads."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with scope.using(scope.NOWHERE):
            response = self.get_response(request)
            disposition = response.get("Content-Disposition", "")
            if disposition.startswith("attachment"):
                name = parse_header_parameters(disposition)[1].get("filename", "a file")
                audit.record(audit.Action.DOWNLOAD, f"Downloaded {name} from {request.path}.", scope.current().project)
            # A stream is read after this block ends, so it must carry the scope. A file makes no queries.
            if isinstance(response, StreamingHttpResponse) and not isinstance(response, FileResponse):
                response.streaming_content = scope.streamed(iter(response))
        return response

    def process_view(self, request: Any, view: Any, args: Any, arguments: dict[str, Any]) -> HttpResponseBase | None:
        rule = rule_of(view)
        if rule is None:
            if getattr(view, "login_required", True):
                raise PermissionDenied("This route does not say who may use it.")
            return None
        if not request.user.is_authenticated:
            return _ask_to_sign_in(request)

        needed = rule.to_read if request.method in SAFE_METHODS else rule.to_write
        own = request.memberships = (
            [request.token_member] if request.token_member else list(projects.memberships_of(request.user))
        )
        names_object = rule.of and "pk" in arguments
        member = (
            _membership_for_object(rule, arguments["pk"], own) if names_object else _chosen_membership(request, own)
        )
        request.membership = member
        if needed is None:
            scope.enter(Scope(actor=request.user.username))
            return None
        if member is None:
            if is_api(request):
                raise PermissionDenied("Your account is in no project.")
            return redirect("projects")
        actor = request.user.username + (audit.BY_TOKEN if request.token_member else "")
        scope.enter(Scope(member.project_id, Role(member.role), actor))
        scope.require(needed)
        if len(own) == 1 or is_api(request) or request.method != "GET" or "HX-Request" in request.headers:
            return None
        if not names_object and CHOSEN not in request.GET:
            # Put the project in the URL, which forms post back to, so that another tab cannot switch it.
            return redirect(f"{request.get_full_path()}{'&' if request.GET else '?'}{CHOSEN}={member.project_id}")
        if "text/html" in request.headers.get("Accept", "") and request.session.get(CHOSEN) != member.project_id:
            request.session[CHOSEN] = member.project_id
        return None


def about_the_member(request: Any) -> dict[str, Any]:
    """Give templates the current project, the user's memberships and their rights. This is a context processor."""
    member: Membership | None = getattr(request, "membership", None)
    return {
        "project": member and member.project,
        "memberships": getattr(request, "memberships", ()),
        "may_edit": bool(member) and scope.current().may(Role.RESEARCHER),
        "is_admin": bool(member and member.role == Role.ADMIN),
    }


def _membership_for_object(rule: AccessRule, pk: int | str, own: list[Membership]) -> Membership:
    """Return the user's membership in the project that owns the object with this id.

    Raise Http404 if there is none, so that another project's object looks the same as one that does not exist.
    """
    model: Any = rule.of
    project = model._base_manager.filter(pk=pk).values_list(model.project_path, flat=True).first()
    for member in own:
        if member.project_id == project:
            return member
    raise Http404


def _chosen_membership(request: Any, own: list[Membership]) -> Membership | None:
    """Return the membership for the project in the query, or else the one in the session, or else the first one."""
    by_id = {str(member.project_id): member for member in own}
    if CHOSEN in request.GET:
        if request.GET[CHOSEN] not in by_id:
            raise Http404
        return by_id[request.GET[CHOSEN]]
    remembered = None if request.token_member else request.session.get(CHOSEN)
    return by_id.get(str(remembered)) or next(iter(own), None)


def _ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if is_api(request) and "text/html" not in request.headers.get("Accept", ""):
        return ask_for_a_token(request)
    # htmx would follow a redirect and swap the sign-in page into the current one, so ask it to reload instead.
    return (
        HttpResponseClientRefresh() if "HX-Request" in request.headers else redirect_to_login(request.get_full_path())
    )
