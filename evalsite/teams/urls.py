from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from evalsite.models import ApiToken, TeamInvitation
from evalsite.teams import views
from oracle.models import Membership, Project
from oracle.platform.routes import for_accounts, for_admins, for_oneself, for_the_team

urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="teams/sign_in.html"), name="sign-in"),
    for_accounts("sign-out/", LogoutView.as_view(), "sign-out"),
    for_accounts("password/", views.ChangePassword.as_view(), "password"),
    for_accounts("projects/", views.project_list, "projects"),
    for_admins("projects/<int:pk>/rename/", views.rename, "project-rename", Project),
    for_admins("projects/<int:pk>/delete/", views.delete, "project-delete", Project),
    for_the_team("team/", views.team, "team"),
    for_admins("team/members/<int:pk>/", views.change_member, "member", Membership),
    for_admins("team/members/<int:pk>/remove/", views.remove_member, "member-remove", Membership),
    for_admins("team/invitations/<int:pk>/withdraw/", views.withdraw_invitation, "team-withdraw", TeamInvitation),
    path("invited/<slug:secret>/", views.join, name="team-join"),
    for_oneself("team/tokens/", views.token_list, "tokens"),
    for_oneself("team/tokens/<int:pk>/revoke/", views.revoke_token, "token-revoke", ApiToken),
    for_admins("team/audit/", views.audit_log, "audit"),
    for_admins("team/audit.csv", views.audit_file, "audit-file"),
]
