from django.contrib.auth.views import LoginView, LogoutView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.urls import include, path, reverse_lazy

from evalsite import errors, team_views, views
from evalsite.models import ApiToken, TeamInvitation
from oracle.models import Membership, Project
from oracle.routes import for_accounts, for_admins, for_members, for_oneself, for_the_team
from studies.urls import rating_patterns


class ChangePassword(SuccessMessageMixin, PasswordChangeView):  # type: ignore[type-arg]
    template_name = "password.html"
    success_url = reverse_lazy("home")
    success_message = "Your password is changed."


urlpatterns = [
    path("rate/<slug:token>/", include(rating_patterns)),  # first, as nearly every request is a rater's
    for_members("", views.home, "home"),
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    for_accounts("sign-out/", LogoutView.as_view(), "sign-out"),
    for_accounts("password/", ChangePassword.as_view(), "password"),
    for_accounts("projects/", team_views.projects, "projects"),
    for_admins("projects/<int:pk>/rename/", team_views.rename, "project-rename", Project),
    for_admins("projects/<int:pk>/delete/", team_views.delete, "project-delete", Project),
    for_the_team("team/", team_views.team, "team"),
    for_admins("team/members/<int:pk>/", team_views.change_member, "member", Membership),
    for_admins("team/members/<int:pk>/remove/", team_views.remove_member, "member-remove", Membership),
    for_admins("team/invitations/<int:pk>/withdraw/", team_views.withdraw_invitation, "team-withdraw", TeamInvitation),
    path("invited/<slug:secret>/", team_views.join, name="team-join"),
    for_oneself("team/tokens/", team_views.token_list, "tokens"),
    for_oneself("team/tokens/<int:pk>/revoke/", team_views.revoke_token, "token-revoke", ApiToken),
    for_admins("team/audit/", team_views.audit_log, "audit"),
    for_admins("team/audit.csv", team_views.audit_file, "audit-file"),
    path("api/v1/", include("evalsite.api.urls")),
    path("", include("oracle.urls")),
    path("", include("studies.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
